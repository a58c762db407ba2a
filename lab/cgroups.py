"""Finding and emptying a lab's control groups, on cgroup v1 and v2."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from kubewright.model.errors import KubewrightError

ROOT = Path("/sys/fs/cgroup")
PREFIX = "kubewright-lab-"


def unified() -> bool:
    return (ROOT / "cgroup.controllers").exists()


def through_systemd() -> bool:
    """On cgroup v2 systemd owns the tree, and takes back controllers that it did not delegate."""
    return unified() and Path("/run/systemd/system").is_dir()


def find(name: str) -> list[Path]:
    """The groups of a host, or of all of a lab's hosts. They lie wherever the process that started them was."""
    found = []
    for parent, children, _ in os.walk(ROOT):
        for child in children:
            if child in (name, f"{name}.scope") or child.startswith(f"{name}-"):
                found.append(Path(parent, child))
        children[:] = [child for child in children if not child.startswith(PREFIX)]
    return found


def remove(name: str) -> None:
    """Kill every process in these groups, and delete them."""
    deadline = time.monotonic() + 60
    while groups := find(name):
        if time.monotonic() > deadline:
            raise KubewrightError(
                f"the processes in {groups[0]} have not ended a minute after SIGKILL.\n"
                "  Next: look there for one stuck on I/O, then run this command again"
            )
        for group in groups:
            for folder, _, _ in os.walk(group, topdown=False):
                _empty(Path(folder))
        if any(group.exists() for group in groups):
            time.sleep(0.02)


def _empty(group: Path) -> None:
    # Groups and processes vanish as this runs; the caller looks again.
    with suppress(OSError):
        for pid in map(int, (group / "cgroup.procs").read_text().split()):
            # Zero stands for a process outside this PID namespace, and to kill() it means the caller's own group.
            if pid:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        # On cgroup v1 a frozen process does not die until it is thawed.
        if (group / "freezer.state").exists():
            (group / "freezer.state").write_text("THAWED")
        group.rmdir()


def check_controllers(host: str, pid: int) -> None:
    """Fail now, with the reason, where the kubelet would fail later."""
    if not unified():
        return
    group = Path(f"/proc/{pid}/cgroup").read_text().rpartition("0::/")[2].strip()
    given = (ROOT / group / "cgroup.controllers").read_text().split()
    if missing := [name for name in ("cpu", "cpuset", "memory", "pids") if name not in given]:
        raise KubewrightError(
            f"{host}: boot: the cgroup controllers {', '.join(missing)} are not delegated to {ROOT / group}.\n"
            "  Next: in a container, move its processes into a child cgroup (a group that holds processes cannot "
            "pass controllers on); on a machine, check the kernel's cgroup_enable options"
        )
