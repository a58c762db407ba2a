"""etcd's membership changes, against a model that refuses to lose its quorum, with a failure at each step."""

import asyncio
from contextlib import suppress
from itertools import product
from types import SimpleNamespace

import pytest
from support.etcd_model import CORRUPT, NOSPACE, QUOTA, Cluster, Staged, address
from support.scripted import hurry

from kubewright.model.errors import KubewrightError
from kubewright.model.host.state import HostState
from kubewright.model.state import props, status
from kubewright.providers.resources.etcd.rollout import Rollout
from kubewright.remote.etcd import Member


@pytest.fixture(autouse=True)
def _hurry(monkeypatch):
    hurry(monkeypatch)


def up(cluster, wanted, *, departing="", masters="", changed=False, held=None, snapshot=None, role=None):
    """`masters` are given where etcd has hosts of its own."""
    addresses = {name: address(name) for name in wanted}
    hosts = dict.fromkeys(wanted, HostState())
    step = SimpleNamespace(
        new=props.Etcd(
            hosts=hosts,
            addresses=addresses,
            masters={name: address(name) for name in masters},
            data_dir="/etcd",
            versions={"etcd": "3.5.30"},
        ),
        status=held or status.Etcd(founded=bool(cluster.members)),
        host=cluster.host,
        session=SimpleNamespace(host=lambda name, _: cluster.host(name)),
        call=SimpleNamespace(say=len, warn=len),
        limit=lambda _: 5,
    )

    async def stage(_):
        return {name: Staged(cluster, name, changed) for name in wanted}

    leaving = {name: {"connection": name, "address": address(name), "role": role} for name in departing}
    rollout = Rollout(step, leaving, stage)
    asyncio.run(rollout.restore(snapshot, force=True) if snapshot else rollout.run())


def joins(name):
    return f"add {name}, start {name}, promote {name}"


def rejoins(name):
    return f"remove {name}, set aside {name}, {joins(name)}"


STORIES = {
    "found": ({}, "abc", {}, f"start a, {joins('b')}, {joins('c')}"),
    "nothing": ({"members": "abc"}, "abc", {}, ""),
    "grow": ({"members": "b"}, "abc", {}, f"{joins('a')}, {joins('c')}"),
    "roll": ({"members": "abc"}, "abc", {"changed": True}, "restart a, restart b, restart c"),
    "shrink": ({"members": "abc"}, "c", {"departing": "ab"}, "remove a, remove b"),
    "swap the only one": ({"members": "a"}, "b", {"departing": "a"}, f"{joins('b')}, remove a"),
    "swap a live one": ({"members": "abc"}, "bcd", {"departing": "a"}, f"{joins('d')}, remove a"),
    "swap a dead one": ({"members": "abc", "gone": "a"}, "bcd", {"departing": "a"}, f"remove a, {joins('d')}"),
    "reinstalled": ({"members": "abc", "blank": "b"}, "abc", {}, f"remove b, {joins('b')}"),
    "one stopped": ({"members": "abc", "stopped": "c"}, "abc", {"changed": True}, "start c, restart a, restart b"),
    "new address": ({"members": "abc", "cut_off": "b"}, "abc", {}, f"remove b, {joins('b')}"),
    "second address": ({"members": "abc", "moved": "a"}, "abc", {}, f"remove a, {joins('a')}"),
    "all move": ({"members": "abc", "moved": "abc"}, "abc", {}, ", ".join(f"remove {n}, {joins(n)}" for n in "abc")),
    "the one that is cut off moves first": (
        {"members": "abc", "moved": "a", "cut_off": "c"},
        "abc",
        {},
        f"remove c, {joins('c')}, remove a, {joins('a')}",
    ),
    "the only one moves": ({"members": "a", "moved": "a"}, "a", {"changed": True}, "restart a, update a"),
    "the only one leaves, half moved": (
        {"members": "a", "moved": "a"},
        "b",
        {"departing": "a"},
        f"{joins('b')}, remove a",
    ),
    "the only one has moved": ({"members": "a", "cut_off": "a"}, "a", {}, "start a, update a"),
    "all stopped": ({"members": "abc", "stopped": "abc"}, "abc", {}, "start a, start b, start c"),
    "corrupt": ({"members": "abc", "corrupt": "b"}, "abc", {}, rejoins("b")),
    "corrupt and stopped": ({"members": "abc", "corrupt": "b", "stopped": "b"}, "abc", {}, rejoins("b")),
    "corrupt, and all stopped": (
        {"members": "abc", "corrupt": "a", "stopped": "abc"},
        "abc",
        {},
        f"start b, start c, {rejoins('a')}",
    ),
    "a false leader": ({"members": "abc", "false": "a", "alarms": [CORRUPT]}, "abc", {}, f"{rejoins('a')}, disarm"),
    "the false one of two leaves": ({"members": "ab", "false": "b"}, "a", {"departing": "b"}, "remove b"),
    "found on hosts of its own": ({}, "ef", {"masters": "a"}, f"start e, {joins('f')}"),
    "move out": (
        {"members": "abc", "uses": {name: name for name in "abc"}},
        "efg",
        {"departing": "abc", "masters": "abc"},
        f"{', '.join(map(joins, 'efg'))}, repoint a, repoint b, repoint c, remove a, remove b, remove c",
    ),
    "move back": (
        {"members": "efg", "uses": {"a": "efg"}},
        "a",
        {"departing": "efg"},
        f"{joins('a')}, repoint a, remove e, remove f, remove g",
    ),
    "swap a dead host": (
        {"members": "efg", "gone": "e", "uses": {"a": "efg"}},
        "fgh",
        {"departing": "e", "masters": "a"},
        f"remove e, {joins('h')}",
    ),
    "swap a host while a master is down": (
        {"members": "efg", "gone": "b", "uses": {"a": "efg"}},
        "fgh",
        {"departing": "e", "masters": "ab"},
        f"{joins('h')}, remove e",
    ),
    "swap the only host": (
        {"members": "e", "uses": {"a": "e"}},
        "f",
        {"departing": "e", "masters": "a"},
        f"{joins('f')}, repoint a, remove e",
    ),
    "a move back was killed, and is taken back": (
        {"members": "a", "uses": {"a": "a"}},
        "e",
        {"masters": "a"},
        f"{joins('e')}, repoint a, remove a",
    ),
    "a move was killed before any API server knew of it, and is taken back": (
        {"members": "abce", "uses": {name: name for name in "abc"}},
        "abc",
        {},
        "remove e",
    ),
    "a swap was killed before the old host left, and is taken back": (
        {"members": "efg", "uses": {"a": "fg"}},
        "e",
        {"masters": "a"},
        "repoint a, remove f, remove g",
    ),
    "of two that state does not know, the one that is down goes first": (
        {"members": "abc", "gone": "c"},
        "a",
        {},
        "remove c, remove b",
    ),
    "a larger quota": (
        {"members": "abc", "alarms": [NOSPACE]},
        "abc",
        {"changed": True},
        "restart a, restart b, restart c, disarm",
    ),
}


@pytest.mark.parametrize(("before", "wanted", "options", "events"), STORIES.values(), ids=STORIES)
def test_members_change_one_at_a_time(before, wanted, options, events):
    cluster = Cluster(**before)
    up(cluster, wanted, **options)
    assert ", ".join(cluster.events) == events
    assert cluster.voters == cluster.up == set(wanted) and not cluster.permits


@pytest.mark.parametrize(("before", "wanted", "options", "events"), STORIES.values(), ids=STORIES)
def test_after_a_failure_at_any_step_the_next_run_finishes(before, wanted, options, events):
    whole = Cluster(**before)
    up(whole, wanted, **options)
    for fault in product(range(1, whole.steps + 1), (False, True)):
        cluster, held = Cluster(**before), status.Etcd(founded=bool(before))
        cluster.fault = fault
        with suppress(KubewrightError):
            up(cluster, wanted, held=held, **options)
        cluster.fault = None
        up(cluster, wanted, held=held, **options)
        assert set(cluster.members) == cluster.voters == cluster.up == set(wanted), (fault, cluster.events)
        assert not cluster.permits and not cluster.at_old_address, (fault, cluster.events)
        assert not (cluster.corrupt or cluster.false or cluster.alarms), (fault, cluster.events)


@pytest.mark.parametrize(
    ("before", "wanted", "options", "words"),
    [
        ({"members": "abc", "blank": "abc"}, "abc", {}, "would start an empty cluster"),
        ({"members": "abc", "gone": "c"}, "abc", {"changed": True}, "remove it from the config"),
        ({"members": "abc", "gone": "bc"}, "a", {"departing": "bc"}, "too few members are up"),
        ({"members": "abc", "blank": "bc"}, "abc", {}, "too few members are up"),
        ({"members": "abc", "cut_off": "bc"}, "abc", {}, "etcd has no quorum"),
        ({"members": "abc", "corrupt": "bc"}, "abc", {}, "etcd has no quorum"),
        ({"members": "a", "corrupt": "a"}, "a", {}, "etcd has no quorum"),
        ({"members": "ab", "false": "b"}, "ab", {}, "no majority says whose is right"),
        ({"members": "abc", "false": "bc"}, "abc", {}, "no majority says whose is right"),
        ({"members": "abc", "false": "b", "corrupt": "c"}, "abc", {}, "no majority says whose is right"),
        ({"members": "abc", "gone": "c"}, "e", {"departing": "abc", "masters": "abc"}, "c: reach etcd's members"),
        ({"members": "efg", "gone": "g"}, "efg", {"masters": "a"}, "If this host is gone for good"),
        ({"members": "e", "uses": {"a": "e"}}, "a", {"held": status.Etcd()}, "would start an empty cluster"),
        ({"members": "cefg", "uses": dict.fromkeys("abc", "efg")}, "abc", {}, "uses only e, f, g, which"),
        ({"members": "fgh", "uses": {"a": "fg"}}, "eh", {"masters": "a"}, "uses only f, g, which"),
        ({"members": "a", "gone": "a"}, "b", {"departing": "a"}, "would start an empty cluster"),
    ],
)
def test_what_would_cost_the_data_is_refused_before_any_change(before, wanted, options, words):
    cluster = Cluster(**before)
    with pytest.raises(KubewrightError, match=words):
        up(cluster, wanted, **options)
    assert not cluster.events


def test_a_restore_stops_no_api_server_while_a_master_is_unreachable(monkeypatch, tmp_path):
    cluster, stopped = Cluster("efg", gone="b"), []

    async def control_plane(member, _):
        cluster.step(member.name, lambda: stopped.append(member.name))

    monkeypatch.setattr(Member, "control_plane", control_plane)
    monkeypatch.setattr(Member, "unpack", lambda *_: asyncio.sleep(0))
    with pytest.raises(KubewrightError, match=r"(?s)b: .*no route.*remove it from the config"):
        up(cluster, "efg", masters="ab", snapshot=tmp_path)
    assert not stopped


@pytest.mark.parametrize(
    ("members", "wanted", "options", "saved"),
    [
        ("abc", "efg", {"departing": "abc", "masters": "abc"}, None),
        ("efg", "a", {"departing": "efg", "role": "etcd"}, None),
        ("e", "f", {"departing": "e", "masters": "a", "role": "etcd"}, None),
        ("ef", "fg", {"departing": "e", "masters": "a", "role": "etcd"}, "ef"),
        ("a", "b", {"departing": "a"}, "a"),
    ],
    ids=["out", "back", "all hosts", "one host stays", "stacked"],
)
def test_an_upgrade_needs_its_snapshot_on_a_member_that_stays(monkeypatch, members, wanted, options, saved):
    cluster, held, found = Cluster(members), status.Etcd(founded=True, saved={"etcd": "3.5.29"}), []

    async def save(member, _):
        found.append(member.name)

    monkeypatch.setattr(Member, "save_on_host", save)
    if saved:
        up(cluster, wanted, held=held, **options)
        assert sorted(found) == [*saved] and cluster.voters == {*wanted}
    else:
        with pytest.raises(KubewrightError, match="cannot move to other hosts during an upgrade"):
            up(cluster, wanted, held=held, **options)
        assert not (found or cluster.events)


def test_an_alarm_stays_while_the_database_is_full():
    cluster = Cluster("abc", alarms=[NOSPACE])
    cluster.size = QUOTA
    with pytest.raises(KubewrightError, match=r"(?s)a's database takes 1.0 GiB of 1.0 GiB.*kubewright defrag"):
        up(cluster, "abc")
    assert cluster.alarms


def test_a_learner_that_never_catches_up_is_taken_out_again():
    cluster = Cluster("a")
    cluster.never_catches_up = True
    with pytest.raises(KubewrightError, match=r"(?s)etcd would not promote it: refused.*b never got a vote"):
        up(cluster, "abc")
    assert cluster.events == ["add b", "start b", "remove b"] and cluster.data == {"a"}
