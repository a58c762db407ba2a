"""Draws what ran on each node, and when, for one run of each installer."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from .site import Run, Span

_KINDS = {
    "upload": ("#0072b2", ("upload", "download")),
    "copy between hosts": ("#56b4e9", ("copy",)),
    "stage and swap files": ("#e69f00", ("stage", "swap", "confirm")),
    "unpack, import images": ("#cc79a7", ("import", "unpack")),
    "start, until healthy": ("#009e73", ("start", "kubeadm")),
    "checks, API calls": ("#999999", ("",)),
}
_LABELLED = 0.011
"""The share of the picture's width that a letter takes."""


def draw(runs: Mapping[str, Run], file: Path) -> None:
    figure = Figure(figsize=(11, 6.5), layout="constrained")
    end = max(max(run.finished, run.dns, run.all_ready) for run in runs.values()) * 1.02
    for axes, (name, run) in zip(figure.subplots(len(runs), sharex=True), runs.items(), strict=True):
        for row, node in enumerate(run.ready):
            lanes = _lanes([span for span in run.spans if span.node == node and not span.step.startswith("copy to")])
            height = 0.8 / max(len(lanes), 1)
            for number, lane in enumerate(lanes):
                for span in lane:
                    middle, width = row - 0.4 + height * (number + 0.5), span.end - span.start
                    axes.barh(middle, width, height, span.start, color=_colour(span), edgecolor="white", linewidth=0.3)
                    if len(label := _label(span)) * _LABELLED * end < width * 2:
                        axes.text(span.start + width / 2, middle, label, ha="center", va="center", size=6.5, c="white")
            axes.plot(run.ready[node], row, "kD", markersize=6)
        axes.axvline(run.dns, color="black", linestyle=":")
        axes.set_yticks(range(len(run.ready)), list(run.ready))
        axes.set(xlim=(0, end), ylim=(len(run.ready) - 0.5, -0.5))
        axes.set_title(f"{name}: all Ready after {run.all_ready:.1f} s", loc="left")
    axes.set_xlabel("seconds")
    marks = [
        Line2D([], [], color="black", marker="D", linestyle="", label="Ready"),
        Line2D([], [], color="black", linestyle=":", label="DNS answers"),
    ]
    kinds = [Patch(color=colour, label=label) for label, (colour, _) in _KINDS.items()]
    figure.legend(handles=[*kinds, *marks], loc="outside lower center", ncols=4, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "bench"}):
        figure.savefig(file)


def _colour(span: Span) -> str:
    return next(colour for colour, starts in _KINDS.values() if span.step.startswith(starts))


def _label(span: Span) -> str:
    return span.step.rpartition("/")[2].removeprefix("start ")


def _lanes(spans: list[Span]) -> list[list[Span]]:
    """No two in a lane overlap."""
    lanes: list[list[Span]] = []
    for span in sorted(spans, key=lambda one: one.start):
        if free := next((lane for lane in lanes if lane[-1].end <= span.start), None):
            free.append(span)
        else:
            lanes.append([span])
    return lanes
