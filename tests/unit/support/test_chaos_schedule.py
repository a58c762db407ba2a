"""The schedule of `make chaos`, and the marks that its faults are aimed at."""

import itertools
from types import SimpleNamespace

import pytest
from support.chaos.marks import Mark, Watch, marks
from support.chaos.rounds import BARE, NEW, OLD, PACKAGES, PARTITION, TWICE, TWISTS
from support.chaos.schedule import FAULTS, KEYS, schedule

SEEDS = range(4)


def first(count, seed=3):
    return list(itertools.islice(schedule(seed), count))


def test_a_seed_gives_one_schedule():
    assert first(30, seed=7) == first(100, seed=7)[:30]
    assert len({tuple(first(30, seed)) for seed in SEEDS}) == len(SEEDS)
    assert [run.number for run in first(30)] == list(range(1, 31))


@pytest.mark.parametrize("seed", SEEDS)
def test_any_60_runs_in_a_row_cover_everything(seed):
    longer = first(180, seed)
    for runs in (longer[start : start + 60] for start in range(121)):
        pairs = {(run.operation, run.faults[0].kind) for run in runs}
        assert pairs >= {*itertools.product(("install", "add", "remove", "upgrade", "rotate", "destroy"), FAULTS)}
        assert {run.twist for run in runs} == {"", *TWISTS}
        assert {run.key for run in runs} == {None, *KEYS}
        assert {run.faults[1].kind for run in runs if run.twist == TWICE} == set(FAULTS)
        assert {run.after.by_kubeadm for run in runs if run.operation == "adopt"} == {True, False}
        common = {"install", "add", "remove", "roll", "restore", "destroy"}
        assert {run.operation for run in runs if run.before.etcd or run.after.etcd} == common
        on_three = [run for run in runs if 3 in (len(run.before.masters), len(run.after.masters))]
        assert {run.operation for run in on_three} == {*common, "upgrade"}
        assert {run.twist for run in on_three} == {"", *TWISTS}
        assert any(run.faults[0].kind == PARTITION for run in on_three)


def test_each_run_starts_from_what_the_last_one_left_and_each_round_from_bare_hosts():
    runs = first(70)
    assert [run.before for run in runs] == [BARE, *(run.outcome for run in runs[:-1])]
    for _, group in itertools.groupby(runs, lambda run: run.round):
        opening, *rest = group
        assert opening.before == BARE and BARE not in (run.before for run in rest)


def test_each_operation_makes_the_change_that_it_is_named_for():
    for run in first(60):
        before, after = set(run.before.hosts), set(run.after.hosts)
        assert {
            "install": not before and after,
            "add": before and before < after,
            "remove": after and after < before,
            "upgrade": before == after and (run.before.version, run.after.version) == (OLD, NEW),
            "adopt": run.before == (BARE if run.after.by_kubeadm else run.after),
            "destroy": before and not after,
        }.get(run.operation, run.before == run.after), run
        assert {mark.host for mark in marks(run)} <= before | after <= {f"n{one + 1}" for one in range(run.lab_size)}


def test_packages_are_struck_only_where_they_are_yet_to_be_installed():
    for _, runs in itertools.groupby(first(60), lambda run: run.round):
        is_installed = False
        for run in runs:
            is_needed = len(run.after.masters) > 1 or bool(run.after.etcd)
            assert run.twist != PACKAGES or (is_needed and not is_installed), run
            is_installed |= is_needed


def test_a_file_that_goes_and_comes_back_has_changed_once(tmp_path):
    file, wanted = tmp_path / "file", [Mark("n1", "/file", change) for change in (1, 2, 3)]
    watch = Watch(SimpleNamespace(root=lambda _: tmp_path), wanted)
    assert watch.ahead() == wanted
    for act, passed in ((file.touch, 1), (file.unlink, 2), (file.touch, 2), (file.unlink, 3)):
        act()
        assert watch.ahead() == watch.ahead() == wanted[passed:]
