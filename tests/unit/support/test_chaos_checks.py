"""The checks of `make chaos` can fail."""

import json
from types import SimpleNamespace

import pytest
from support.chaos import checks
from support.chaos.rounds import ONE, TWO


def saying(text):
    return SimpleNamespace(sh=lambda *_, **__: text)


def test_a_write_that_one_master_lacks_is_found():
    held = {"n1": "configmap/a\nconfigmap/b\n", "n2": "configmap/a\n"}
    client = SimpleNamespace(acknowledged=lambda: {"a": 1.0, "b": 2.0})
    ground = SimpleNamespace(client=client, kubectl=lambda *_, master: held[master])
    assert checks.writes_are_kept(ground, ONE) == 2
    with pytest.raises(AssertionError, match="n2 lacks 1 of 2"):
        checks.writes_are_kept(ground, TWO)


@pytest.mark.parametrize("left", [[], ["/etc d", "/etc/kubernetes d"], ["/etc d", "/etc/kubewright/haproxy.cfg f"]])
def test_a_host_with_more_or_less_than_it_had_is_not_clean(left):
    ground = SimpleNamespace(bare={"n1": ["/etc d"]}, snapshot=lambda node: left)
    with pytest.raises(AssertionError, match="n1 is not clean"):
        checks.hosts_are_bare(ground, ["n1"])


@pytest.mark.parametrize("said", ["enabled\n", "0001\ndisabled\n", ""])
def test_a_package_that_is_half_installed_or_left_running_is_found(said):
    with pytest.raises(AssertionError, match="was not finished"):
        checks.packages_are_whole(saying(said), ["n1"])


@pytest.mark.parametrize("second", [[], [{"name": "n2", "isLearner": True}], [{"name": "n2"}, {}]])
def test_a_missing_member_a_learner_and_a_stray_are_found(second):
    with pytest.raises(AssertionError, match="has these members"):
        checks.members_are_as_asked(saying(json.dumps({"members": [{"name": "n1"}, *second]})), TWO)


@pytest.mark.parametrize(("said", "why"), [("", "0 times"), ("ran\nran\n", "2 times"), ("ran\n", "not rebooted")])
def test_a_roll_that_skipped_a_host_or_did_it_twice_is_found(said, why):
    run = SimpleNamespace(after=ONE, faults=[SimpleNamespace(kind="kill")], reboots=True)
    with pytest.raises(AssertionError, match=why):
        checks.hosts_are_rolled(saying(said), run, {said})
