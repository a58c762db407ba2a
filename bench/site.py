"""The hosts that both installers are timed on, and the clock that times them."""

import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import psutil
import yaml

from kubewright.lab import network
from kubewright.lab.api import Lab

from .observer import DNS

_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Span:
    node: str
    step: str
    start: float
    end: float


@dataclass(frozen=True)
class Run:
    """Times are seconds from the installer's start."""

    ready: dict[str, float]
    dns: float
    finished: float
    sent: int
    """Bytes that left the operator's side."""
    spans: list[Span]
    busy: list[float]
    """The CPU seconds that the whole machine used in each second."""

    @property
    def all_ready(self) -> float:
        return max(self.ready.values())

    @property
    def cpu_seconds(self) -> float:
        """Until all are Ready."""
        return sum(used * min(1, max(0, self.all_ready - second)) for second, used in enumerate(self.busy))


@contextmanager
def _metering() -> Iterator[list[float]]:
    busy: list[float] = []
    is_over = threading.Event()

    def total() -> float:
        times = psutil.cpu_times()
        return float(times.user + times.nice + times.system + times.irq + times.softirq)

    def meter() -> None:
        start, last, is_last = time.monotonic(), total(), False
        while not is_last:
            is_last = is_over.wait(start + len(busy) + 1 - time.monotonic())
            busy.append((now := total()) - last)
            last = now

    with ThreadPoolExecutor(1) as pool:
        pool.submit(meter)
        try:
            yield busy
        finally:
            is_over.set()


class Site:
    def __init__(self, lab: Lab, without: Sequence[str] = ()) -> None:
        """`without` are programs that the hosts are not to have."""
        self.lab, self.without = lab, without
        self.config = yaml.safe_load((lab.dir / "cluster.yaml").read_text())
        self.ssh = {node: (lab.address(node), 22) for node in lab.nodes}
        lab.run("ip", "route", "replace", DNS, "via", lab.address("n1"))
        self._remove_programs()

    def wipe(self) -> None:
        with ThreadPoolExecutor() as pool:
            list(pool.map(self.lab.stop, self.lab.nodes))
            list(pool.map(self.lab.wipe, self.lab.nodes))
        self._remove_programs()

    def _remove_programs(self) -> None:
        for node, program in product(self.lab.nodes, self.without):
            self.lab.exec(node, "rm", f"/usr/bin/{program}")

    def limit_uplink(self, megabits: int) -> None:
        """What the operator's side sends. As in `_sent`, what passes between hosts does not count."""
        limit = ("rate", f"{megabits}mbit", "burst", "1mb", "latency", "50ms")
        self.lab.run("tc", "qdisc", "replace", "dev", "lab0", "root", "tbf", *limit)

    @contextmanager
    def far_away(self, round_trip: float) -> Iterator[None]:
        """Between the operator and the hosts. The hosts stay close to each other."""
        near = self.ssh
        self.ssh = {node: (network.OPERATOR, 2200 + number) for number, node in enumerate(near)}
        pairs = [f"{self.ssh[node][1]}={near[node][0]}" for node in near]
        try:
            with self._helper("relay", str(round_trip), network.OPERATOR, *pairs):
                yield
        finally:
            self.ssh = near

    def time(self, install: Callable[[], list[Span]], kubeconfig: str, nodes: Sequence[str]) -> Run:
        """`kubeconfig` is where the installer leaves an administrator's on n1. `nodes` are all that will be Ready."""
        lab = self.lab
        # So that nobody pays for writing what the wipe, or the run before, left in memory.
        os.sync()
        with self._helper("observer", str(lab.root("n1")), kubeconfig, lab.address("n1"), str(len(nodes))) as output:
            before, start = self._sent(), time.time()
            with _metering() as busy:
                spans = install()
                finished = time.time() - start
                events = {one["event"]: one["at"] - start for one in map(json.loads, output().splitlines())}
        spans = [Span(one.node, one.step, one.start - start, one.end - start) for one in spans]
        return Run({node: events[node] for node in nodes}, events["dns"], finished, self._sent() - before, spans, busy)

    def _sent(self) -> int:
        """The bridge counts as its own only what the operator's side sends, not what passes between hosts."""
        (link,) = json.loads(self.lab.run("ip", "-json", "-stats", "link", "show", "lab0").stdout)
        return int(link["stats64"]["tx"]["bytes"])

    @contextmanager
    def _helper(self, name: str, *arguments: str) -> Iterator[Callable[[], str]]:
        """Enters once it has printed a line, with a way to await the rest."""
        with self.lab.popen(sys.executable, "-P", _HERE / f"{name}.py", *arguments) as process:
            try:
                assert process.stdout
                while os.read(process.stdout.fileno(), 1) not in (b"\n", b""):
                    pass
                yield lambda: process.communicate(timeout=600)[0]
            finally:
                process.kill()
