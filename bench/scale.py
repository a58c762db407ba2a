"""What Pulumi and kubewright cost on the operator's machine as a cluster grows. The hosts are simulated.

By itself: `python -m bench.scale --help`. It needs no root and no lab.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from kubewright.lab import DEFAULT_KUBERNETES, assets, files
from kubewright.lab.api import CommandError
from kubewright.lab.programs import Programs

from .simulated.cluster import SimulatedCluster

Figures = dict[str, float]
_SAMPLE_SECONDS = 0.2
_UP = ("pulumi", "up", "--yes", "--skip-preview", "--parallel=64")
_PLAN = ("kubewright", "plan")
_WITHOUT_CHECKPOINTS = {"PULUMI_EXPERIMENTAL": "true", "PULUMI_SKIP_CHECKPOINTS": "true"}


def previews(nodes: int) -> Figures:
    """Of a cluster that is not built yet."""
    with _cluster() as cluster:
        cluster.configure(nodes)
        costs = {"preview": measure(cluster, "pulumi", "preview"), "plan": measure(cluster, *_PLAN)}
    return _named(nodes, costs)


def runs(nodes: int, *, checkpoints: bool = True) -> Figures:
    """Without `checkpoints`, the two runs that change every node write state only at their end."""
    # A restarted kubelet is watched for two seconds, so one at a time would measure only that.
    keys: dict[str, Any] = {"maxUnavailable": 64}
    bulk = {} if checkpoints else _WITHOUT_CHECKPOINTS
    with _cluster() as cluster:
        cluster.configure(nodes, **keys)
        costs = {"build": measure(cluster, *_UP, env=bulk), "noop": measure(cluster, *_UP, "--expect-no-changes")}
        state = len(cluster.run("pulumi", "stack", "export").encode())
        cluster.configure(nodes + 1, **keys)
        costs["add"] = measure(cluster, *_UP)
        growth = len(cluster.run("pulumi", "stack", "export").encode()) - state
        cluster.configure(nodes + 1, **keys, extraArgs={"kubelet": {"v": 2}})
        costs["flag_plan"] = measure(cluster, *_PLAN)
        costs["flag"] = measure(cluster, *_UP, env=bulk)
        if stale := [n for n in range(1, nodes + 2) if cluster.machine(f"n{n}").starts["kubelet"] != 2]:
            raise RuntimeError(f"the kubelets of {len(stale)} nodes were not restarted exactly once")
    ratio = costs["add"]["seconds"] / costs["noop"]["seconds"]
    sizes = {f"state_{nodes}_bytes": state, f"state_{nodes}_per_node_bytes": growth}
    return _named(nodes, costs) | sizes | {f"add_to_{nodes}_ratio": ratio}


def measure(cluster: SimulatedCluster, *words: str, env: Mapping[str, str] | None = None) -> Figures:
    """`peak_bytes` is the largest sampled sum of all processes' resident memory. Each part's own is given too."""
    command, log = cluster.command(*words), cluster.dir / "log"
    peaks, used = Counter[str](), dict[tuple[str, int], float]()
    started = time.monotonic()
    with (
        log.open("w") as output,
        subprocess.Popen(
            command, cwd=cluster.dir, env={**cluster.env, **(env or {})}, stdout=output, stderr=subprocess.STDOUT
        ) as process,
    ):
        root = psutil.Process(process.pid)
        while process.poll() is None:
            peaks |= _sample(root, used)
            time.sleep(_SAMPLE_SECONDS)
    figures: Figures = {"seconds": time.monotonic() - started, "cpu_seconds": sum(used.values())}
    if process.returncode:
        raise CommandError(process.returncode, command, log.read_text()[-4000:], "")
    for (part, _), seconds in used.items():
        figures[f"{part}_cpu_seconds"] = figures.get(f"{part}_cpu_seconds", 0) + seconds
    print(f"  {' '.join(words[:2])}: {figures['seconds']:.1f} s, {figures['cpu_seconds']:.1f} s of CPU", flush=True)
    return figures | dict(peaks)


def _sample(root: psutil.Process, used: dict[tuple[str, int], float]) -> Counter[str]:
    """Returns the memory in use, and notes the CPU time of each process so far."""
    sizes = Counter[str]()
    with suppress(psutil.NoSuchProcess):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                if part := _part(process.cmdline()):
                    # One that is started through a script changes its command line, and keeps its time.
                    used.pop(("engine", process.pid), None)
                    used[part, process.pid] = sum(process.cpu_times()[:2])
                    sizes[f"{part}_bytes"] += process.memory_info().rss
    sizes["peak_bytes"] = sizes.total()
    return sizes


def _part(command: list[str]) -> str | None:
    """None for a process that has ended."""
    if "pulumi.dynamic" in command:
        return "provider"
    if any(word.endswith("pulumi-language-python-exec") for word in command):
        return "program"
    return "cli" if "plan" in command else "engine" if command else None


def _named(nodes: int, costs: Mapping[str, Figures]) -> Figures:
    return {f"{name}_{nodes}_{key}": value for name, cost in costs.items() for key, value in cost.items()}


@contextmanager
def _cluster() -> Iterator[SimulatedCluster]:
    """With the lab's assets, so that a node has as many programs and images as a real one."""
    with tempfile.TemporaryDirectory(prefix="kw-scale-") as scratch:
        folder = Path(scratch, "my-cluster")
        for name, file in assets.gather(DEFAULT_KUBERNETES, Programs()).items():
            files.link(file, folder / "assets" / name)
        yield SimulatedCluster(folder, folder / "assets")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.scale", description=__doc__)
    parser.add_argument("what", choices=["previews", "runs"])
    parser.add_argument("nodes", type=int, nargs="+")
    parser.add_argument("--no-checkpoints", action="store_true", help="in the runs that change every node")
    options = parser.parse_args()
    for nodes in options.nodes:
        found = previews(nodes) if options.what == "previews" else runs(nodes, checkpoints=not options.no_checkpoints)
        print(json.dumps({name: round(value, 2) for name, value in found.items()}, indent=2), flush=True)


if __name__ == "__main__":
    main()
