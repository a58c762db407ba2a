"""A roll's order, gates and resuming, on scripted hosts. etcd's model asserts that no step costs the quorum."""

import asyncio
import base64
import json
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from support import etcd_model
from support.scripted import ScriptedHost, hurry

from kubewright.cli.commands.roll import _cluster, choose
from kubewright.cli.roll import Cluster, Job, Node, Roll
from kubewright.cli.stack.state import Deployed
from kubewright.model.errors import InputError, KubewrightError, Unreachable
from kubewright.model.host.state import Unit
from kubewright.model.roles import Role
from kubewright.model.state.props import Settings
from kubewright.remote.etcd import Member
from kubewright.remote.kubernetes.api import Api
from kubewright.remote.kubernetes.drain import CORDONED
from kubewright.remote.streams import Result

MASTERS, WORKERS = "mno", "abc"
BOTH = Job("patch", reboot=True, reboot_timeout=60)


class Killed(Exception):
    pass


class Site:
    """Hosts are named by one letter. A rebooted one is away for three calls."""

    def __init__(self, separate=""):
        """`separate` are etcd's own hosts."""
        self.separate, self.names = separate, MASTERS + WORKERS + separate
        self.etcd = etcd_model.Cluster(separate or MASTERS)
        self.records, self.boots = {name: {} for name in self.names}, dict.fromkeys(self.names, 0)
        self.away, self.cordons, self.events = {}, {}, []
        self.failing, self.lost, self.blocked, self.unhealthy = "", "", "", ""
        self.renewed, self.acquired, self.leaderless, self.said = 100, 0, 0, []
        self.calls, self.killed_at, self.most_out, self.age = 0, None, 0, 0

    def roll(self, job=BOTH, names=MASTERS + WORKERS, *, width=1, from_start=False, check_state=None):
        nodes = {}
        for name in self.names:
            host = ScriptedHost(name, lambda _, words, name=name: self._on_host(name, words))
            host.shell = SimpleNamespace(forget_failures=lambda: None)
            units = ["etcd", "kube-apiserver", "kubelet"] if name in MASTERS else ["kubelet"]
            role = Role.MASTER if name in MASTERS else Role.ETCD if name in self.separate else Role.WORKER
            nodes[name] = Node(host, role, dict.fromkeys(units, Unit(needs=[])))
        members = {name: Member(self.etcd.host(name), etcd_model.address(name), "/data") for name in self.etcd.members}
        settings = Settings(max_unavailable=width, timeouts=dict.fromkeys(("drain", "unit", "node"), 30))

        def api(_):
            host = ScriptedHost("api", lambda _, words: self._kubectl(words, host.stdin))
            return Api([host])

        cluster = Cluster(nodes, members, settings, api, check_state or (lambda: asyncio.sleep(0)))
        self.work = Roll(cluster, job, names, self.said.append)
        asyncio.run(self.work.survey(from_start=from_start))
        asyncio.run(self.work.run())

    def did(self, what):
        return "".join(name for event, name in self.events if event == what)

    def _count(self):
        self.calls += 1
        if self.killed_at and self.calls >= self.killed_at:
            raise Killed

    def come_back(self, name):
        del self.away[name]
        self.boots[name] += 1
        self.etcd.up |= {name} & {*self.etcd.members}

    def _on_host(self, name, words):
        self._count()
        if self.away.get(name) or (name in self.away and name in self.lost):
            self.away[name] = max(self.away[name] - 1, 0)
            raise Unreachable(name, "connect", "no route", "look")
        if name in self.away:
            self.come_back(name)
        record, boot = self.records[name], str(self.boots[name])
        match words:
            case ["show_turn"]:
                return "".join(f"{key}={value}\n" for key, value in (record | {"boot": boot, "age": self.age}).items())
            case ["begin_turn", job]:
                self.records[name] = {"job": job}
            case ["start_command", _] if "started" not in record:
                self._disturb("run", name)
                record |= {"started": boot, "status": int(name in self.failing)}
            case ["show_log", offset]:
                return base64.b64encode(b"no space left\n"[int(offset) :]).decode()
            case ["order_reboot", given] if given == boot:
                self._disturb("reboot", name)
                assert self.etcd.leader != name
                self.etcd.up.discard(name)
                assert self.etcd.has_quorum
                record["reboot"], self.away[name] = boot, 3
                if name in MASTERS:
                    self.leaderless = self.leaderless or 15
            case ["await_unit", "kubelet", *_] if name in self.unhealthy:
                return Result(1, "", "kubelet keeps exiting")
            case ["started_at", _]:
                return "0"
            case ["end_turn"]:
                record["done"] = ""
            case ["forget_turn"]:
                record.clear()

    def _disturb(self, what, name):
        assert (name in self.cordons and name in self.did("drain")) != (name in self.separate)
        self.events.append((what, name))

    def _lease(self):
        """A second passes with each look. A master's reboot leaves the lease unrenewed for a while."""
        if self.leaderless:
            self.leaderless, self.acquired = (
                self.leaderless - 1,
                self.renewed + 1 if self.leaderless == 1 else self.acquired,
            )
        else:
            self.renewed += 1
        times = {"renewTime": self.renewed, "acquireTime": self.acquired}
        return {key: datetime.fromtimestamp(time, UTC).isoformat() for key, time in times.items()}

    def _kubectl(self, words, stdin):
        self._count()
        match [word for word in words[1:] if not word.startswith("-")]:
            case ["get", "node", name]:
                metadata = {"annotations": {CORDONED: "true"} if self.cordons.get(name) == "ours" else {}}
                ready = [{"type": "Ready", "status": "True"}]
                status = {"conditions": ready, "nodeInfo": {"bootID": str(self.boots[name])}}
                return json.dumps(
                    {"metadata": metadata, "spec": {"unschedulable": name in self.cordons}, "status": status}
                )
            case ["get", "nodes"]:
                return "\n".join(self.names)
            case ["get", "lease", _]:
                return json.dumps({"spec": {"renewTime": "2026-01-01T00:00:00Z"}})
            case ["get", "leases", *names]:
                return json.dumps(
                    {
                        "items": [
                            {"metadata": {"name": name}, "spec": spec} for spec in [self._lease()] for name in names
                        ]
                    }
                )
            case ["patch", "node", name] if json.loads(stdin)["spec"]["unschedulable"]:
                self.cordons[name] = "ours"
                self.most_out = max(self.most_out, len(self.cordons))
            case ["patch", "node", name]:
                del self.cordons[name]
            case ["drain", name] if name in self.blocked:
                return Result(1, "", "a budget forbids it")
            case ["drain", name]:
                self.events.append(
                    ("drain" if not self.leaderless and self.renewed - self.acquired > 5 else "early drain", name)
                )


@pytest.fixture
def site(monkeypatch):
    hurry(monkeypatch)
    return Site()


@pytest.mark.parametrize("width", [1, 2])
def test_masters_go_one_at_a_time_and_then_workers_up_to_the_limit(site, width):
    site.roll(width=width)
    assert site.did("run") == site.did("reboot") == MASTERS + WORKERS
    assert site.events[:9] == [(what, name) for name in MASTERS for what in ("drain", "run", "reboot")]
    assert site.most_out == width and not site.cordons and not any(site.records.values())


def test_only_the_named_nodes_are_touched_and_the_operators_cordon_stays(site):
    site.cordons["b"] = "theirs"
    site.roll(Job("patch", reboot=False), "bn")
    assert site.events == [("drain", "n"), ("run", "n"), ("drain", "b"), ("run", "b")]
    assert site.cordons == {"b": "theirs"}


def grouped(**groups):
    return {name: Node(ScriptedHost(name, None), Role.WORKER, groups=own) for name, own in groups.items()}


@pytest.mark.parametrize(
    ("names", "groups", "chosen"),
    [([], [], "abc"), (["c", "c"], [], "c"), ([], ["db"], "ab"), ([], ["gpu", "db"], "ab"), (["c"], ["gpu"], "bc")],
)
def test_nodes_are_chosen_by_name_and_by_group(names, groups, chosen):
    assert choose(grouped(a=["db"], b=["db", "gpu"], c=[]), names, groups) == [*chosen]


@pytest.mark.parametrize(
    ("names", "groups", "said"),
    [(["a", "uptime"], [], "no node named uptime\n.*after '--'"), (["a"], ["bd"], "in the group bd\n.*any of db,")],
)
def test_a_wrong_name_chooses_nothing(names, groups, said):
    with pytest.raises(InputError, match=said):
        choose(grouped(a=["db"], b=[]), names, groups)


def test_leases_that_nobody_renews_hold_it_up_for_a_while_only(site):
    site.roll(Job("patch", reboot=False), "m")
    site._lease = lambda: {"renewTime": "2026-01-02T00:00:00Z", "acquireTime": "2026-01-01T00:00:00Z"}
    site.roll(Job("patch", reboot=False), "m")
    assert [line for line in site.said if "warning" in line] == [
        "warning: going on, although kube-controller-manager and kube-scheduler had no leader for 90s"
    ]


def test_a_master_is_not_touched_while_another_member_is_down(site):
    site.etcd.up.discard("o")
    with pytest.raises(KubewrightError, match="to take m out of service could cost the quorum while o is down"):
        site.roll()
    assert not site.events and not site.cordons
    site.roll(names="o")
    assert site.did("reboot") == "o"


@pytest.mark.parametrize(
    ("trouble", "said", "cordoned", "runs"),
    [
        ("failing", r"a: run the command: it exited with status 1\n.*no space left", ["a"], "mnoaabc"),
        ("blocked", "a: drain: .*a budget forbids it", [], "mnoabc"),
        ("lost", "a: wait for the host: after 60s, it does not answer", ["a"], "mnoabc"),
        ("unhealthy", "kubelet keeps exiting\n.*kubewright logs a kubelet", ["a"], "mnoabc"),
    ],
)
def test_it_stops_at_the_first_failure_and_resumes_there(site, trouble, said, cordoned, runs):
    setattr(site, trouble, "a")
    with pytest.raises(KubewrightError, match=said):
        site.roll()
    assert not {"b", "c"} & {name for _, name in site.events}
    assert site.work.done == [*MASTERS] and site.work.out_of_service == [*site.cordons] == cordoned
    setattr(site, trouble, "")
    site.roll()
    assert (site.did("run"), site.did("reboot"), site.cordons) == (runs, MASTERS + WORKERS, {})


@pytest.mark.parametrize(
    ("again", "age"), [({"from_start": True}, 0), ({"job": Job("other", reboot=True)}, 0), ({}, 4 * 24 * 3600)]
)
def test_a_new_round_skips_no_node_and_begins_with_the_one_that_is_out_of_service(site, again, age):
    site.failing = "b"
    with pytest.raises(KubewrightError):
        site.roll()
    site.failing, site.age, site.events = "", age, []
    site.roll(**again)
    assert site.did("run") == "bmnoac" and site.most_out == 1


def test_a_state_that_falls_behind_stops_it_before_the_next_node(site):
    async def check_state():
        if site.events:
            raise KubewrightError("out of date")

    with pytest.raises(KubewrightError, match="out of date"):
        site.roll(check_state=check_state)
    assert {name for _, name in site.events} == {"m"} and not site.cordons


def test_killed_at_any_call_it_runs_and_reboots_each_node_once(site):
    site.roll(names="ma")
    # By the last call a host has forgotten the roll, which is then over.
    for call in range(1, site.calls):
        killed = Site()
        killed.killed_at = call
        with pytest.raises(Killed):
            killed.roll(names="ma")
        killed.killed_at = None
        for name in [*killed.away]:
            killed.come_back(name)
        killed.roll(names="ma")
        assert (killed.did("run"), killed.did("reboot"), killed.cordons) == ("ma", "ma", {}), call


def test_the_hosts_of_etcd_go_first_one_at_a_time_and_are_not_drained(monkeypatch):
    hurry(monkeypatch)
    site = Site(separate="xyz")
    site.roll(names=site.names, width=3)
    assert site.did("reboot")[:6] == "xyz" + MASTERS and sorted(site.did("drain")) == sorted(MASTERS + WORKERS)


def test_a_host_of_etcd_waits_while_another_is_down(monkeypatch):
    hurry(monkeypatch)
    site = Site(separate="xyz")
    site.etcd.up.remove("z")
    with pytest.raises(KubewrightError, match="could cost the quorum while z is down"):
        site.roll(names="x")
    assert not site.events


@pytest.mark.parametrize(("voters", "units"), [("abe", ["etcd", "kubelet"]), ("be", ["kubelet"])])
def test_after_a_killed_move_etcd_is_awaited_only_on_a_master_that_is_still_a_member(voters, units):
    def part(kind, unit, names):
        hosts = {name: {"units": {unit: {"needs": []}}} for name in names}
        return {"kind": kind, "hosts": hosts, "connections": {name: name for name in names}}

    etcd = part("etcd", "etcd", "ab") | {"dataDir": "/etcd", "addresses": {n: etcd_model.address(n) for n in "ab"}}
    named = [("claim", "a"), ("membership", "a"), ("etcdhost", "e")]
    others = [{"kind": kind, "node": name, "connections": {name: name}} for kind, name in named]
    stack = Deployed({}, [{"outputs": one} for one in (etcd, part("node", "kubelet", "a"), *others)])
    model = etcd_model.Cluster(voters)
    vars(stack)["session"] = SimpleNamespace(host=lambda name, _: model.host(name), wait_for=asyncio.run, settings=None)
    found = _cluster(stack)
    assert [*found.nodes["a"].units] == units and sorted(found.members) == [*voters]
