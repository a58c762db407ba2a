"""What is measured. Each scenario makes a lab, and returns its figures by name."""

import statistics
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from kubewright.lab.api import Lab

from . import scale, timeline, upload
from .site import Run, Site
from .with_kubeadm import Kubeadm
from .with_kubewright import Kubewright

Figures = dict[str, Any]
Runs = Mapping[str, Sequence[Run]]


def compare(seconds: Mapping[str, Sequence[float]]) -> Figures:
    """The first is kubewright's, and the second what it is held against."""
    ours, theirs = map(statistics.median, seconds.values())
    summaries = {
        name: {"median": statistics.median(values), "least": min(values), "most": max(values), "runs": list(values)}
        for name, values in seconds.items()
    }
    return {"seconds": summaries, "ratio": ours / theirs}


class Contest:
    """The installers take turns on the same hosts, which are wiped before each."""

    def __init__(self, lab: Lab, without: Sequence[str] = ()) -> None:
        self.site = Site(lab, without)
        self.ours, self.theirs = Kubewright(self.site), Kubeadm(self.site)
        self._is_blank = True

    def run(
        self,
        times: int,
        hosts: int,
        *,
        masters: int = 1,
        add: bool = False,
        while_ours: Callable[[], None] | None = None,
    ) -> tuple[Runs, Runs]:
        """The installs, and the additions of one more worker."""
        nodes = self.site.lab.nodes
        built: dict[str, list[Run]] = {self.ours.name: [], self.theirs.name: []}
        added: dict[str, list[Run]] = {self.ours.name: [], self.theirs.name: []}
        for _ in range(times):
            for installer in (self.theirs, self.ours):
                if not self._is_blank:
                    self.site.wipe()
                self._is_blank = False
                built[installer.name].append(run := installer.build(nodes[:masters], nodes[masters:hosts]))
                print(f"  {installer.name}: {hosts} hosts Ready after {run.all_ready:.1f} s", flush=True)
                if while_ours and installer is self.ours:
                    while_ours()
                if add:
                    added[installer.name].append(run := installer.add(nodes[hosts]))
                    print(f"  {installer.name}: one more Ready after {run.all_ready:.1f} s", flush=True)
        return built, added


def _ready(runs: Runs) -> Figures:
    return compare({name: [run.all_ready for run in own] for name, own in runs.items()})


def _installs(name: str, runs: Runs) -> Figures:
    dns = compare({installer: [run.dns for run in own] for installer, own in runs.items()})
    return {name: _profiled(runs), f"{name}_dns": dns}


def _medians(runs: Runs) -> dict[str, Run]:
    return {name: sorted(own, key=lambda run: run.all_ready)[len(own) // 2] for name, own in runs.items()}


def _profiled(runs: Runs) -> Figures:
    """With the profile of each installer's median run."""
    medians = _medians(runs).items()
    return _ready(runs) | {
        "cpu_seconds": {name: run.cpu_seconds for name, run in medians},
        "busy": {name: run.busy for name, run in medians},
        "steps": {name: [asdict(span) for span in run.spans] for name, run in medians},
    }


def three_hosts(times: int, folder: Path) -> Figures:
    idle: dict[str, list[float]] = {}
    with Lab.temporary(4) as lab:
        contest = Contest(lab)

        def no_change() -> None:
            for name, seconds in contest.ours.no_change(2).items():
                idle.setdefault(name, []).extend(seconds)

        built, added = contest.run(times, 3, add=True, while_ours=no_change)
    timeline.draw(_medians(built), folder / "timeline.svg")
    whole = {"up_seconds": statistics.median(run.finished for run in built[Kubewright.name])}
    pairs = {"noop": (Kubewright.name, "empty"), "noop_floor": ("one-resource", "empty")}
    noops = {name: compare({program: idle[program] for program in pair}) for name, pair in pairs.items()}
    return _installs("cold", built) | {"add": _profiled(added)} | noops | whole


def lean_hosts(times: int, _: Path) -> Figures:
    with Lab.temporary(4) as lab:
        built, added = Contest(lab, without=("zstd", "openssl")).run(times, 3, add=True)
    return _installs("cold_lean_hosts", built) | {"add_lean_hosts": _profiled(added)}


def slow_uplink(times: int, _: Path) -> Figures:
    """What copying between hosts is worth: kubewright with `downloads.spread`, against itself without."""
    built: dict[str, list[Run]] = {"spread": [], "direct": []}
    with Lab.temporary(5) as lab:
        site = Site(lab)
        site.limit_uplink(megabits=200)
        ours, (master, *workers) = Kubewright(site), lab.nodes
        for name in [*built] * times:
            site.wipe()
            site.config["downloads"] = {"spread": name == "spread"}
            built[name].append(ours.build([master], workers))
    return {"spread": _ready(built)} | {f"{name}_bytes": own[0].sent for name, own in built.items()}


def three_masters(times: int, _: Path) -> Figures:
    with Lab.temporary(3) as lab:
        return _installs("cold_3_masters", Contest(lab).run(times, 3, masters=3)[0])


def far_away(times: int, _: Path) -> Figures:
    with Lab.temporary(4) as lab:
        contest = Contest(lab)
        with contest.site.far_away(0.05):
            built, added = contest.run(times, 3, add=True)
    return _installs("cold_50_ms", built) | {"add_50_ms": _profiled(added)}


def ten_hosts(times: int, _: Path) -> Figures:
    with Lab.temporary(10) as lab:
        shapes = {"32_mb_1_host": (32, 1), "1024_mb_1_host": (1024, 1), "32_mb_10_hosts": (32, 10)}
        memory = {f"upload_memory_{name}_bytes": upload.peak_bytes(lab, *shape) for name, shape in shapes.items()}
        contest = Contest(lab)
        contest.site.wipe()
        built = contest.run(times, 10)[0]
        bundle = _bundle_bytes(lab.dir / "assets")
    sent = {f"uplink_{name}_bytes": statistics.median(run.sent for run in own) for name, own in built.items()}
    uplink = {"bundle_bytes": bundle, "uplink_ratio": sent["uplink_kubewright_bytes"] / bundle}
    return _installs("cold_10_hosts", built) | sent | uplink | memory


def thirty_hosts(times: int, _: Path) -> Figures:
    sizes: list[int] = []
    with Lab.temporary(31) as lab:
        contest = Contest(lab)
        built, added = contest.run(times, 30, add=True, while_ours=lambda: sizes.append(contest.ours.state_bytes()))
        growth = contest.ours.state_bytes() - sizes[-1]
    return _installs("cold_30_hosts", built) | {"add_30_hosts": _profiled(added), "state_per_node_bytes": growth}


def previews(times: int, _: Path) -> Figures:
    figures: Figures = {}
    for nodes in (200, 2000):
        runs = [scale.previews(nodes) for _ in range(times)]
        figures |= {key: statistics.median(run[key] for run in runs) for key in runs[0]}
    for verb in ("preview", "plan"):
        figures[f"{verb}_growth_ratio"] = figures[f"{verb}_2000_cpu_seconds"] / figures[f"{verb}_200_cpu_seconds"]
    return figures


def thousand_nodes(*_: object) -> Figures:
    """With checkpoints, the two runs that change every node would take most of the benchmark's time."""
    return scale.runs(1000, checkpoints=False)


def _bundle_bytes(assets: Path) -> int:
    """What such a cluster uses of the assets, at gzip's default level. OS packages are only for several masters."""
    total = 0
    for file in assets.glob("*/*"):
        if file.is_file() and file.parent.name != "packages":
            total += file.stat().st_size if file.name.endswith("gz") else len(zlib.compress(file.read_bytes()))
    return total
