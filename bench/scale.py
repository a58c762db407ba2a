"""The time and memory of a preview of many nodes. No host is needed: a preview opens no connection."""

import ipaddress
import shutil
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import yaml

from kubewright.lab.api import CommandError, Lab

# RFC 2544 sets this range aside for benchmarks.
_HOSTS = ipaddress.ip_network("198.18.0.0/15")
_SAMPLE_SECONDS = 0.1


def preview(lab: Lab, nodes: int) -> dict[str, float]:
    """`peak_bytes` is the largest sampled sum of all processes' resident memory. Each part's own peak is given too."""
    with tempfile.TemporaryDirectory(prefix="kw-scale-") as scratch:
        folder = Path(scratch)
        _write_project(lab, folder, nodes)
        env = {"PULUMI_BACKEND_URL": folder.as_uri(), "PULUMI_HOME": str(folder / "home"), "PWD": scratch}
        lab.run("pulumi", "stack", "init", "scale", "--non-interactive", env=env, cwd=folder)
        command, log = ["pulumi", "preview", "--non-interactive"], folder / "log"
        peaks = Counter[str]()
        started = time.monotonic()
        with log.open("w") as output, lab.popen(*command, env=env, cwd=folder, stdout=output) as process:
            engine = psutil.Process(process.pid)
            while process.poll() is None:
                peaks |= _memory(engine)
                time.sleep(_SAMPLE_SECONDS)
        seconds = time.monotonic() - started
        if process.returncode:
            raise CommandError(process.returncode, command, log.read_text()[-4000:], "")
    return {"seconds": seconds, **peaks}


def _write_project(lab: Lab, folder: Path, nodes: int) -> None:
    for name in ("Pulumi.yaml", "__main__.py"):
        shutil.copy(lab.dir / name, folder)
    config = yaml.safe_load((lab.dir / "cluster.yaml").read_text())
    listed = [{"name": f"n{number}", "host": str(_HOSTS[number])} for number in range(1, nodes + 1)]
    config |= {"assets": str(lab.dir / "assets"), "masters": listed[:3], "workers": listed[3:]}
    # The default range has room for 256 nodes.
    config["network"]["podCidr"] = "10.128.0.0/10"
    (folder / "cluster.yaml").write_text(yaml.safe_dump(config))


def _memory(engine: psutil.Process) -> Counter[str]:
    sizes = Counter[str]()
    with suppress(psutil.NoSuchProcess):
        for process in (engine, *engine.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                sizes[f"{_part(process.cmdline())}_bytes"] += process.memory_info().rss
    sizes["peak_bytes"] = sizes.total()
    return sizes


def _part(command: list[str]) -> str:
    if "pulumi.dynamic" in command:
        return "provider"
    return "program" if any(word.endswith("pulumi-language-python-exec") for word in command) else "engine"
