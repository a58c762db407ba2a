"""A lab's network: a bridge in a namespace of its own, which is also the operator's side."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kubewright.lab.commands import SCRIPTS, call

OPERATOR = "192.0.2.1"
OPERATOR6 = "2001:db8::1"
MAX_HOSTS = 200


def address(number: int) -> str:
    return f"192.0.2.{number + 9}"


def address6(number: int) -> str:
    return f"2001:db8::{number + 9}"


@dataclass(frozen=True)
class Network:
    name: str

    @property
    def path(self) -> Path:
        return Path("/run/netns", self.name)

    @property
    def enter(self) -> list[str]:
        """A command prefix. Unlike `ip netns exec` it keeps /sys/fs/cgroup, so lab commands work under it."""
        return ["nsenter", f"--net={self.path}", "--"]

    def ensure(self) -> None:
        if self._has("lab0"):
            return
        self.remove()
        step = "make the lab's network"
        call(step, "ip", "netns", "add", self.name, advice="run as root, on a machine that allows network namespaces")
        call(step, *self.enter, "sh", SCRIPTS / "switch.sh", f"{OPERATOR}/24", f"{OPERATOR6}/64")

    def plug(self, host: str, number: int, pid: int) -> None:
        # The same MAC address at every boot keeps the neighbours' caches true.
        mac = f"02:00:00:00:01:{number:02x}"
        addresses = (f"{address(number)}/24", OPERATOR, f"{address6(number)}/64", OPERATOR6)
        call(f"{host}: connect", *self.enter, "sh", SCRIPTS / "plug.sh", host, str(pid), mac, *addresses)

    def unplug(self, host: str) -> None:
        # The link is already gone if the host shut itself down.
        subprocess.run([*self.enter, "ip", "link", "delete", host], capture_output=True)

    def remove(self) -> None:
        """End whatever `lab run` left behind, then delete the namespace."""
        if not self.path.exists():
            return
        deadline = time.monotonic() + 10
        while (pids := self._processes()) and time.monotonic() < deadline:
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.02)
        call("remove the lab's network", "ip", "netns", "delete", self.name)

    def _has(self, link: str) -> bool:
        return subprocess.run([*self.enter, "ip", "link", "show", link], capture_output=True).returncode == 0

    def _processes(self) -> set[int]:
        namespace = self.path.stat()
        found = set()
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if os.path.samestat(namespace, (process / "ns/net").stat()):
                    found.add(int(process.name))
        # `lab down` may itself have been started from a shell under `lab run`.
        return found - {os.getpid(), os.getppid()}
