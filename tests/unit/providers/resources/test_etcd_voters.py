"""The last check before a host loses etcd, and the refusal to give a host another kind of role."""

import asyncio
from types import SimpleNamespace

import pytest
from support.etcd_model import Cluster, address
from support.scripted import ScriptedHost, hurry

from kubewright.model.errors import InputError, NodeError
from kubewright.model.state import props
from kubewright.providers.resources.claim import Claim
from kubewright.providers.resources.etcd.voters import EtcdHost
from kubewright.providers.runtime.session import ABANDON
from kubewright.remote.etcd import Member
from kubewright.remote.etcd_roster import Roster

OURS = "cluster=id\nnode=e\n"


def delete(cluster, listed, claim=OURS):
    """Of the host e, with `--target`, from a config that has the `listed`. test_killed_runs.py has a whole `up`."""
    roster = Roster([Member(cluster.host(name), address(name), "") for name in listed])
    step = SimpleNamespace(
        new=props.EtcdHost(cluster="id", node="e", data_dir="/etcd"),
        host=cluster.host,
        any_host=lambda name: ScriptedHost(name, lambda *_: cluster.step(name, lambda: claim)),
        session=SimpleNamespace(is_up=False, etcd_roster=lambda _: roster),
    )
    asyncio.run(EtcdHost().delete(step))


@pytest.mark.parametrize(
    ("before", "listed", "words"),
    [
        ({"members": "abe"}, "ab", "it votes in etcd"),
        ({"members": "abe", "stopped": "e"}, "ab", "it votes in etcd"),
        ({"members": "abe", "gone": "a"}, "ab", "it votes in etcd"),
        ({"members": "efg"}, "ab", "it votes in etcd"),
        ({"members": "efg", "stopped": "fg"}, "ab", "no member has a quorum"),
        ({"members": "abe", "gone": "e"}, "ab", f"{ABANDON}=e"),
    ],
)
def test_a_host_that_etcd_may_need_is_not_reset(monkeypatch, before, listed, words):
    hurry(monkeypatch)
    with pytest.raises(NodeError, match=words):
        delete(Cluster(**before), listed)


def test_a_host_that_is_out_blank_or_abandoned_is_let_go(monkeypatch):
    dropped_while_it_was_down = Cluster("ab")
    dropped_while_it_was_down.data.add("e")
    delete(dropped_while_it_was_down, "ab")
    delete(Cluster("ab", stopped="ab"), "ab")
    delete(Cluster("abe"), "ab", claim="")
    monkeypatch.setenv(ABANDON, "e")
    delete(gone := Cluster("abe", gone="e"), "ab")
    assert not gone.steps


@pytest.mark.parametrize(("was", "now", "words"), [(True, False, "become a node"), (False, True, "a host of etcd")])
def test_a_host_cannot_change_between_etcd_and_a_node(was, now, words):
    olds, news = (props.Claim(cluster_name="c", node="n", ssh_target="t", etcd_only=one).plain() for one in (was, now))
    with pytest.raises(InputError, match=words):
        Claim().check(olds, news)
    assert Claim().check({}, news) == Claim().check(news, news) == news
