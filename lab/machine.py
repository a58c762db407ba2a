"""What the lab needs of the machine that it runs on."""

import os
import time
from pathlib import Path

from kubewright.lab.commands import require
from kubewright.model.errors import KubewrightError


def check_root() -> None:
    if os.geteuid() != 0:
        raise KubewrightError("the lab needs root, for namespaces and cgroups.\n  Next: run the command with sudo")


def check() -> None:
    check_root()
    require("runc", "ip", "nsenter", "chroot")
    # The kernel loads the rest of what a cluster uses on demand. Hosts look for these, and may not load modules.
    if not Path("/proc/sys/net/bridge").exists() or "overlay" not in Path("/proc/filesystems").read_text().split():
        raise KubewrightError(
            "lab hosts share this machine's kernel, which has not loaded br_netfilter or overlay.\n"
            "  Next: run `modprobe -a br_netfilter overlay`, or `make setup`"
        )


def await_reaping(pids: list[str]) -> None:
    """Killed processes stay listed until the machine's init collects them. Some inits are slow, and some never do."""
    deadline = time.monotonic() + 5
    while any(map(_is_zombie, pids)) and time.monotonic() < deadline:
        time.sleep(0.05)


def _is_zombie(pid: str) -> bool:
    try:
        return "\nState:\tZ" in Path("/proc", pid, "status").read_text(errors="replace")
    except OSError:
        return False
