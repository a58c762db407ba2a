"""A slice of `make simulate`, and the proof that it can fail."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from support.simulation.schedule import STARTS, Story, play, simulating

from kubewright.providers import decisions
from kubewright.providers.resources import claim, node
from kubewright.providers.resources.etcd.rollout import Rollout
from kubewright.remote.together import gather

TESTS = Path(__file__).parents[2]


def test_a_slice_of_the_schedules_keeps_every_invariant():
    counts = Counter()
    with simulating():
        for seed in range(1, 121):
            story, violation = play(seed)
            assert not violation, "\n".join([f"make simulate SEED={seed} RUNS=1", *story.history])
            counts += story.counts
    edits = {"grow", "shrink", "replace", "promote", "demote", "move etcd out", "move etcd back", "upgrade", "flag"}
    faults = {"kill", "failed step", "lost reply", "repeated step", "host down", "partition", "no SSH"}
    assert edits | faults | {"new address", "revert", "an old state"} <= counts.keys()


async def nothing(*_, **__):
    pass


def restart_all_members_at_once(monkeypatch):
    async def roll(rollout, _):
        await gather(rollout._start(rollout._wanted[name]) for name in list(rollout._staged))

    monkeypatch.setattr(Rollout, "_roll", roll)


def keep_a_deletion_out_of_the_plan(monkeypatch):
    """The provider's choice stays as it is."""
    monkeypatch.setattr(node, "decisions", type("Copy", (), {**vars(decisions)}))
    monkeypatch.setattr(decisions, "strips", lambda *_: False)


def reset_without_asking_etcd(monkeypatch):
    monkeypatch.setattr(Rollout, "_drop_departing", nothing)
    monkeypatch.setattr(claim, "leave_cluster", nothing)


def leave_the_dead_in_etcd(monkeypatch):
    monkeypatch.setattr(Rollout, "_drop_dead", nothing)


@pytest.mark.parametrize(
    ("plant", "invariant"),
    [
        (restart_all_members_at_once, "quorum"),
        (keep_a_deletion_out_of_the_plan, "data"),
        (reset_without_asking_etcd, "voter"),
        (leave_the_dead_in_etcd, "convergence"),
    ],
)
def test_a_planted_bug_is_caught(monkeypatch, plant, invariant):
    with simulating():
        # The clusters that schedules start from are built once, and by the product as it is.
        for layout in STARTS:
            Story.of(layout)
        with monkeypatch.context() as planted:
            plant(planted)
            seed = next(n for n in range(1, 300) if (found := play(n)[1]) and found.invariant == invariant)
        assert play(seed)[1] is None


def test_a_seed_replays_alone_and_in_another_process():
    with simulating():
        story, _ = [play(seed) for seed in range(1, 6)][-1]
    command = [sys.executable, "-m", "support.simulation", "--seed=5", "--runs=1"]
    environment = os.environ | {"PYTHONHASHSEED": "random"}
    said = subprocess.run(command, cwd=TESTS, env=environment, capture_output=True, text=True, check=True).stdout
    assert "\n  ".join(story.history) in said and f"{story.counts['scripts']} scripts" in said
