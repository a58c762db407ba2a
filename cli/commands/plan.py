"""`kubewright plan`: Pulumi's preview, in an operator's words."""

import io
import json
import os
import sys
from typing import Annotated

import typer

from kubewright.cli.plan.plan import Plan
from kubewright.cli.plan.planning import make_plan
from kubewright.cli.plan.text import as_markdown, as_text
from kubewright.cli.stack.own_program import read_preview
from kubewright.cli.stack.running import capture_pulumi
from kubewright.cli.stack.state import ask_pulumi
from kubewright.model.errors import InputError, KubewrightError
from kubewright.providers.runtime.session import is_abandoned

CHANGES = 3
"""An exit status. 1 and 2 are failures."""


def plan(
    markdown: Annotated[bool, typer.Option("--markdown", help="For a pull request's comment.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="For scripts.")] = False,
    refresh: Annotated[
        bool, typer.Option("--refresh", help="Look at the hosts first, to find drift. It needs SSH, and saves nothing.")
    ] = False,
    exit_code: Annotated[
        bool, typer.Option("--exit-code", help=f"Exit {CHANGES} if there are changes, and 1 if a host was not checked.")
    ] = False,
) -> None:
    """Say what 'pulumi up' would do: which nodes join, restart units, are drained or are wiped, and in what order."""
    if markdown and as_json:
        raise InputError("--markdown and --json cannot be combined\n  Next: choose one")
    found = current_plan(refresh=refresh)
    # Files may hold any character, and Windows gives a pipe a narrower encoding.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    if as_json:
        print(json.dumps(found.plain(), indent=2))
    else:
        print(as_markdown(found) if markdown else as_text(found), end="")
    if found.refusals or (exit_code and found.unchecked):
        raise typer.Exit(1)
    if exit_code and found.changes:
        raise typer.Exit(CHANGES)


def current_plan(*, refresh: bool = False) -> Plan:
    ask_pulumi("stack", "--show-name")
    # Said either way, since a project's own options could ask for a refresh, and so for SSH.
    flags = ["--json", "--show-sames", f"--refresh={str(refresh).lower()}", "--parallel", "64"]
    # Pulumi's engine keeps each node's files until it ends, and Go lets its heap grow to twice what it keeps.
    thrifty = {"GOGC": os.environ.get("GOGC", "50")}
    done = capture_pulumi("preview", *flags, runs_program=True, environment=thrifty)
    preview = read_preview(done.stdout)
    if preview is None or (done.returncode and not preview.errors):
        said = done.stderr.strip().removeprefix("error: ") or f"it exited with {done.returncode}, and gave no reason"
        raise KubewrightError(f"pulumi preview: {said}\n  Next: mend that; 'pulumi preview' may say more")
    return make_plan(preview, {step.node for step in preview.steps if is_abandoned(step.node)})
