"""What the lab needs of the machine that it runs on."""

import os
from pathlib import Path

from kubewright.lab.commands import require
from kubewright.model.errors import KubewrightError


def check_root() -> None:
    if os.geteuid() != 0:
        raise KubewrightError("the lab needs root, for namespaces and cgroups.\n  Next: run the command with sudo")


def check() -> None:
    check_root()
    require("runc", "ip", "nsenter", "chroot")
    # The kernel loads most of what a cluster uses on demand, but not this, and hosts may not load modules.
    if not Path("/proc/sys/net/bridge").exists():
        raise KubewrightError(
            "lab hosts share this machine's kernel, which has not loaded br_netfilter.\n"
            "  Next: run `modprobe -a br_netfilter overlay`, or `make setup`"
        )
