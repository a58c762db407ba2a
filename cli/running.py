"""Runs a Pulumi command that changes the stack, with its output on the terminal."""

import os
import subprocess
import sys
from collections.abc import Mapping

from kubewright.cli.stack import pulumi_command


def run_pulumi(verb: str, *flags: str, environment: Mapping[str, str] | None = None) -> bool:
    """Whether it succeeded."""
    env = {**os.environ, "PULUMI_SKIP_UPDATE_CHECK": "true", **(environment or {})}
    if sys.prefix == sys.base_prefix:
        env.setdefault("PULUMI_PYTHON_CMD", sys.executable)
    command = [pulumi_command(), verb, *flags, "--yes", "--skip-preview", "--parallel", "64"]
    with subprocess.Popen(command, env=env) as process:
        while process.returncode is None:
            try:
                process.wait()
            except KeyboardInterrupt:
                # Pulumi got the Ctrl-C too, and must be left to write its state.
                continue
    return not process.returncode
