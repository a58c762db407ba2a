"""The etcd model with all that is around it: machines, a network that can fail, and the API's Nodes."""

import json
import re
from contextlib import contextmanager
from functools import cache

from kubewright.model.kubernetes.abandoned import Abandoned
from kubewright.model.render import etcd_balancer
from kubewright.model.render.etcd import LOCAL
from support.etcd_model import REFUSED, Cluster, Violation
from support.simulation.machine import Machine, unit_path

NODES, ETCD_HOSTS = "abcd", "efgh"


@cache
def _listens(unit):
    return re.search(r"--listen-peer-urls=(https://(\S+):\d+)", unit).groups()


@cache
def _servers(unit, balancer):
    urls = re.search(r"--etcd-servers=(\S+)", unit)[1].split(",")
    if urls == [etcd_balancer.URL]:
        return set(re.findall(r"(?m)^ *server \S+ (\S+):", balancer))
    return {one if one == LOCAL else one.removeprefix("https://").partition(":")[0] for one in urls}


class Site(Cluster):
    def __init__(self):
        super().__init__()
        self.machines = {name: Machine(self, name) for name in NODES + ETCD_HOSTS}
        self.partitioned, self.without_ssh = set(), set()
        """Those that reach no other host, and those that the operator does not reach."""
        self.ids, self.listens = {}, {}
        """The member that each host's data is of, and the URL and address at which its etcd runs."""
        self.nodes, self.kept_out = {}, {}
        self.deleted = []
        """What this run has deleted: a host, and `all`, `Node` or `etcd`."""
        self.is_ending = False
        """A destroy has begun."""
        self.violation, self.surprised, self._connected = None, False, set()

    def require(self, invariant, holds, text):
        """Remembered, since the provider makes a report of every exception."""
        if not (holds or (self.is_ending and invariant in ("quorum", "voter"))):
            self.violation = self.violation or Violation(invariant, text)
            raise self.violation

    def found(self, name, url):
        """Until there is an API server, a cluster holds nothing. One whose hosts have left the config is forgotten."""
        if not any(unit_path("kube-apiserver") in machine.files for machine in self.machines.values()):
            for table in (self.members, self.peers, self.learners, self.unnamed, self.up):
                table.clear()
        super().found(name, url)

    @contextmanager
    def disturbing(self, act):
        """A fault may come between a check and the act that it allows, so the first act after one is excused."""
        had_quorum = self.has_quorum
        yield
        self.settle()
        is_excused, self.surprised = self.surprised, False
        self.require("quorum", self.has_quorum or not had_quorum or is_excused, f"etcd lost its quorum by {act}")

    @property
    def connected(self):
        return self._connected

    def settle(self):
        """After any change. systemd starts an etcd that has exited again and again."""
        self._connect()
        for name, machine in self.machines.items():
            if "etcd" in machine.running and name not in self.up:
                self._launch(machine)
                self._connect()
        if self.leader not in self.serving:
            self.leader = min(self.serving, default="")

    def _connect(self):
        def is_found(name):
            url, address = self.listens[name]
            return url == self.peers[name] and address in self.machines[name].addresses

        self._connected = {name for name in self.up - self.partitioned if is_found(name)}
        if len(self.voters) == 1 and not self.voters <= self._connected:
            self._connected = self.voters & self.up

    def _launch(self, machine):
        name = machine.name
        url, address = _listens(machine.spawn("etcd").unit)
        if address not in machine.addresses:
            return
        if name not in self.data:
            if self.permits.get(name) == "new":
                self.found(name, url)
            elif not (name in self.permits and name in self.unnamed and self.has_quorum and url == self.peers[name]):
                return
            self.data.add(name)
            self.unnamed.discard(name)
            self.ids[name] = self.members[name]
        # One that has been removed exits.
        if self.ids[name] == self.members.get(name):
            self.up.add(name)
            self.listens[name] = url, address
            self.events.append(f"start {name}")

    def etcdctl(self, name, arguments):
        if "remove" in arguments:
            with self.disturbing("a member's removal"):
                return super().etcdctl(name, arguments)
        answer = super().etcdctl(name, arguments)
        if "update" in arguments or "add" in arguments:
            self.settle()
        return answer

    def check_removal(self, name):
        """`disturbing` does. etcd's own refusal to remove a member that the quorum needs can be switched off."""

    def is_ready(self, master):
        """Whether its API server runs, and reaches a member that serves."""
        running = self.machines[master].running
        if not (server := running.get("kube-apiserver")):
            return False
        balancer = running.get(etcd_balancer.UNIT)
        used = _servers(server.unit, balancer.config if balancer else "")
        return any(
            (name == master and LOCAL in used)
            or (
                self.listens[name][1] in used & self.machines[name].addresses
                and (name == master or self.partitioned.isdisjoint((name, master)))
            )
            for name in self.serving
        )

    def kubectl(self, master, arguments, stdin):
        if not self.is_ready(master):
            return REFUSED
        self.register()
        match [word for word in arguments if not word.startswith("-")]:
            case ["get"] | ["create"] | ["drain", _] | ["get", "pods"]:
                return ""
            case ["apply"]:
                policy = next(one for one in json.loads(stdin)["items"] if one["kind"] == "ValidatingAdmissionPolicy")
                self.kept_out[Abandoned.from_policy(policy).node] = policy
                return ""
            case ["get", "validatingadmissionpolicies"]:
                return json.dumps({"items": list(self.kept_out.values())})
            case ["delete", kinds, policy] if kinds != "node":
                self.kept_out = {name: one for name, one in self.kept_out.items() if one["metadata"]["name"] != policy}
                return ""
            case ["get", "nodes"]:
                return "".join(f"node/{name}\n" for name in self.nodes)
            case ["get", "node", name]:
                return json.dumps(self._node(name)) if name in self.nodes else ""
            case ["get", "lease", name]:
                return json.dumps({"spec": {"renewTime": "2000-01-01T00:00:00Z"}}) if self._reports(name) else ""
            case ["patch", "node", name]:
                self.nodes[name] = _merged(self.nodes[name], json.loads(stdin))
                return ""
            case ["delete", "node", name]:
                if self.nodes.pop(name, None):
                    self.deleted.append((name, "Node"))
                    self.events.append(f"delete Node {name}")
                return ""
        raise NotImplementedError(f"the simulation has no kubectl {arguments}")

    def register(self):
        """A kubelet does that once, after its start."""
        for name in (name for name in NODES if name not in self.kept_out):
            if self._reports(name) and not (kubelet := self.machines[name].running["kubelet"]).has_registered:
                kubelet.has_registered = True
                self.nodes.setdefault(name, {"metadata": {"resourceVersion": "1"}, "spec": {}})

    def _reports(self, name):
        return "kubelet" in self.machines[name].running and (name not in self.partitioned or self.is_ready(name))

    def _node(self, name):
        kubelet = self.machines[name].running.get("kubelet")
        ready = {"type": "Ready", "status": "True" if self._reports(name) else "Unknown"}
        info = {"kubeletVersion": kubelet.program if kubelet else "", "containerRuntimeVersion": "2.2.0"}
        return self.nodes[name] | {"status": {"conditions": [ready], "nodeInfo": info}}

    def power_off(self, name):
        self.gone.add(name)
        self.up.discard(name)
        self.permits.pop(name, None)
        self.machines[name].running.clear()
        self.settle()

    def power_on(self, name):
        if name in self.gone:
            self.gone.remove(name)
            for unit in sorted(self.machines[name].enabled):
                self.machines[name].spawn(unit)
            self.settle()


def _merged(held, patch):
    if not isinstance(patch, dict):
        return patch
    found = {key: _merged((held or {}).get(key), value) for key, value in patch.items()}
    return {key: value for key, value in ((held or {}) | found).items() if value is not None}
