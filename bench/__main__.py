"""`make bench`: times kubewright against kubeadm. docs/performance.md has the method and the current figures."""

import argparse
import json
import os
import platform
import re
import sys
from collections.abc import Callable
from pathlib import Path

from rich.console import Console
from rich.table import Table

from kubewright.lab.api import CommandError
from kubewright.model.errors import KubewrightError

from . import scenarios
from .scenarios import Figures

SCENARIOS: dict[str, Callable[[int, Path], Figures]] = {
    "3-hosts": scenarios.three_hosts,
    "lean-hosts": scenarios.lean_hosts,
    "slow-uplink": scenarios.slow_uplink,
    "10-hosts": scenarios.ten_hosts,
    "3-masters": scenarios.three_masters,
    "50-ms": scenarios.far_away,
    "30-hosts": scenarios.thirty_hosts,
    "previews": scenarios.previews,
    "1000-nodes": scenarios.thousand_nodes,
}
TARGETS = {
    "cold_ratio": 0.5,
    "add_ratio": 0.8,
    "noop_ratio": 1.3,
    "cold_30_hosts_ratio": 0.6,
    "uplink_ratio": 1.5,
    "add_growth_ratio": 1.3,
    "preview_growth_ratio": 12,
    "plan_growth_ratio": 12,
    "preview_2000_peak_bytes": 1e9,
    "plan_2000_peak_bytes": 1e9,
    "state_1000_per_node_bytes": 15_000,
    "add_to_1000_ratio": 1.5,
}


def processor() -> str:
    """Without SHA instructions, checking a file's digest takes several times as long."""
    about = dict(re.findall(r"(?m)^(.*?)\s*: (.*)$", Path("/proc/cpuinfo").read_text()))
    has_sha = {"sha_ni", "sha2"} & {*about.get("flags", about.get("Features", "")).split()}
    return f"{about.get('model name', platform.machine())}, {'with' if has_sha else 'without'} SHA instructions"


def with_ratios(figures: Figures) -> Figures:
    ratios = {f"{name}_ratio": figures[name]["ratio"] for name in figures if f"{name}_ratio" in TARGETS}
    if "add" in figures and "add_30_hosts" in figures:
        ratios["add_growth_ratio"] = figures["add_30_hosts"]["ratio"] / figures["add"]["ratio"]
    return ratios | figures


def show(figures: Figures) -> None:
    times = Table("seconds: median (range)", "kubewright", "against", "ratio", box=None)
    others = Table("", "measured", "target", box=None)
    for name, value in figures.items():
        if isinstance(value, dict):
            cells = ["{median:.1f} ({least:.1f}-{most:.1f})".format(**one) for one in value["seconds"].values()]
            times.add_row(name, *cells, f"{value['ratio']:.2f}")
        elif isinstance(value, str):
            others.add_row(name, value)
        else:
            text = "{:,.0f}" if name.endswith("bytes") or isinstance(value, int) else "{:.2f}"
            verdict = "met" if value <= TARGETS.get(name, value) else "MISSED"
            others.add_row(
                name, text.format(value), f"{text.format(TARGETS[name])} {verdict}" if name in TARGETS else ""
            )
    Console(width=110).print("", times, "", others)


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench BENCH_ARGS=...", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--runs", type=int, help="of each installer; by default 3 on 3 hosts, and otherwise 1")
    parser.add_argument("--output", type=Path, default=Path("build/bench.json"))
    options = parser.parse_args()
    options.output.parent.mkdir(parents=True, exist_ok=True)
    figures: Figures = {"processor": processor(), "cpus": os.cpu_count()}
    for name in options.only:
        print(name, flush=True)
        figures |= SCENARIOS[name](options.runs or (3 if name == "3-hosts" else 1), options.output.parent)
        # After each, so that what has been measured outlasts a later failure.
        options.output.write_text(json.dumps(with_ratios(figures), indent=2) + "\n")
    show(with_ratios(figures))
    print(f"\nWrote {options.output}")


if __name__ == "__main__":
    try:
        main()
    except (KubewrightError, CommandError) as error:
        sys.exit(f"error: {error}")
