"""Moves another installer's hosts over to kubewright's files, and back where they do not come up healthy.

etcd's own hosts go first, then each master's etcd and control plane. Only then do the kubelets follow, since they ask
for a name that the old API servers' certificates lack.
"""

import json
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from kubewright.config.schema.cluster import ClusterConfig
from kubewright.model.adoption.found import CONTAINERD, ETCD, KUBE_PROXY, KUBELET, LiveCluster, LiveHost, Step
from kubewright.model.adoption.parts import PARTS, old_manifests, parts_of
from kubewright.model.errors import KubewrightError, NodeError, Unreachable
from kubewright.model.host import paths
from kubewright.model.host.packages import PACKAGES
from kubewright.model.host.requirements import host_setup
from kubewright.model.render.containerd import proxy_variables
from kubewright.model.render.etcd import CLIENT_PORT, PEER_PORT
from kubewright.model.spec import ClusterSpec, url
from kubewright.remote.adoption import kube_proxy
from kubewright.remote.adoption.api import AdoptingApi
from kubewright.remote.host import Host, sh
from kubewright.remote.host.call import Call
from kubewright.remote.host.converge import ConvergeContext, Convergence
from kubewright.remote.host.packages import ensure_packages
from kubewright.remote.kubernetes.readiness import await_return
from kubewright.remote.together import attempts

SAVED = "/var/lib/kubewright/before-adoption"
_AGAIN = "correct the cause, then run 'kubewright adopt' again"
_STATUS_PERIOD = 12
_PACKAGED = ("kubeadm", KUBELET, CONTAINERD, ETCD)
_WHAT = {"etcd": "etcd", "master": "the control plane", "node": "containerd, the kubelet and kube-proxy"}


async def save_files(host: Host, live: LiveHost, stamp: str) -> None:
    named = [path for process in live.processes.values() for path in process.files]
    units = [f"{process.unit}.service" for process in live.processes.values() if process.unit]
    folders = [paths.ETC, "/etc/containerd", "/root/.kube/config", *live.spare_keys, *live.manifests]
    calls = [sh.adopt.save_files(stamp, *folders, *named, *units), sh.adopt.note_spare_keys(*live.spare_keys)]
    await host.run("save the old files", *calls, timeout=600)


async def save_etcd(host: Host, address: str, stamp: str) -> None:
    await host.run("take a snapshot", sh.adopt.save_etcd(stamp, url(address, CLIENT_PORT)), timeout=1800)


async def refuse_unlisted_members(host: Host, spec: ClusterSpec) -> None:
    """In a cluster of ours, whose first `up` would take them for dead and remove them."""
    own = url(spec.nodes[host.name].ip, CLIENT_PORT)
    # It exits 1 if any is unhealthy.
    said = await host.attempt(
        "ask etcd", sh.adopt.our_etcdctl(own, "endpoint", "health", "--cluster", "--write-out=json")
    )
    healthy = {urlsplit(row["endpoint"]).hostname for row in json.loads(said.stdout or "[]") if row["health"]}
    if unlisted := sorted(map(str, healthy - {node.ip for node in spec.etcd_members})):
        cause = f"etcd has a healthy member at {', '.join(unlisted)}, which the config does not list"
        raise NodeError(host.name, "ask etcd", cause, "list it under etcd, then run 'kubewright adopt' again")


async def go_back(host: Host, step: Step, config: ClusterConfig, cluster: str) -> None:
    back = sh.adopt.go_back(config.data_dirs.etcd, config.data_dirs.snapshots, *PARTS[step])
    await host.run("go back", sh.adopt.enter(step), back, timeout=600)
    if not await host.run("go back", sh.adopt.parts_left()):
        await host.run("reset the firewall", sh.firewall.release_firewall(cluster))
        await host.run("go back", sh.adopt.let_go())


async def settle(host: Host) -> None:
    """Once every node has moved."""
    shield = sh.adopt.shield_from_packages(*(f"/usr/bin/{name}" for name in _PACKAGED))
    await host.run("keep the old packages off", sh.lib.lock(), shield, sh.adopt.settle(), timeout=600)


@dataclass
class Mover:
    spec: ClusterSpec
    live: LiveCluster
    cluster: str
    hosts: Mapping[str, Host]
    api: AdoptingApi
    context: Callable[[str], ConvergeContext]
    node_timeout: int
    stamp: str
    say: Callable[[str], None]

    async def move(self, live: LiveHost, step: Step) -> None:
        host = self.hosts[live.name]
        self.say(f"{host.name}: moving {self._what(step)}")
        try:
            staged = await self._stage(host, step)
            if step == "node":
                await self._move_node(host, live, staged)
            else:
                await self._move_master_or_member(host, live, step, staged)
            await host.run("record the move", sh.adopt.enter(step), sh.adopt.moved())
        except Unreachable as error:
            raise NodeError(
                host.name, error.step, error.cause, f"{error.advice}; then run 'kubewright adopt'"
            ) from None
        except KubewrightError as error:
            outcome = await self._return(host, step)
            if isinstance(error, NodeError):
                raise NodeError(error.node, error.step, f"{error.cause}. {outcome}", _AGAIN, error.log) from None
            raise KubewrightError(f"{outcome}, because: {error}") from None

    def _what(self, step: Step) -> str:
        return f"etcd and {_WHAT[step]}" if step == "master" and not self.spec.config.etcd else _WHAT[step]

    async def _return(self, host: Host, step: Step) -> str:
        self.say(f"{host.name}: putting the old files back")
        try:
            await go_back(host, step, self.spec.config, self.cluster)
            await self.api.await_all(self.node_timeout)
            if step == "node":
                await kube_proxy.come_back(self.api, host.name)
        except KubewrightError as error:
            return f"Going back to {host.name}'s old files failed too ({str(error).splitlines()[0]})"
        return f"{host.name} has its old files for {self._what(step)}"

    async def _stage(self, host: Host, step: Step) -> list[Convergence]:
        spec, name = self.spec, host.name
        states, setup = parts_of(spec, name), host_setup(spec, spec.nodes[name])
        parts = [part for part in PARTS[step] if part in states]
        # Packages own the first, and a reset leaves what is theirs.
        not_theirs = {"/opt/cni", spec.config.data_dirs.snapshots, "/root/.kube/cache"}
        trees = sorted({path for part in parts for path in states[part].trees} - not_theirs)
        claim = sh.claim.claim(self.cluster, spec.name, name, secrets.token_hex(12))
        await host.run("claim the host", sh.adopt.enter(step), claim, sh.adopt.take_trees(*trees))
        packages = [PACKAGES[command] for command in setup.commands]
        await ensure_packages(host, packages, Path(spec.config.assets), proxy_variables(spec.config))
        await host.run(
            "set up the firewall", sh.firewall.set_firewall(setup.firewall, *setup.firewall_rules), timeout=600
        )
        staged = [await Convergence.plan(host, part, states[part], self.context(name)) for part in parts]
        for convergence in staged:
            await convergence.stage()
        return staged

    async def _move_master_or_member(self, host: Host, live: LiveHost, step: Step, staged: list[Convergence]) -> None:
        programs = self.live.programs(step)
        member = host if ETCD in programs else self.hosts[self.spec.etcd_members[0].name]
        await self._await_members(member)
        await self.api.await_all(self.node_timeout)
        if member is host:
            await save_etcd(host, self.spec.nodes[host.name].ip, self.stamp)
        # etcd last, so that the API server can finish what it has begun.
        await self._retire(
            host, live, step, [name for name in programs if name != ETCD], [ETCD] if member is host else []
        )
        await self._start(staged)
        await self._await_members(member)

    async def _move_node(self, host: Host, live: LiveHost, staged: list[Convergence]) -> None:
        await kube_proxy.leave(self.api, host.name)
        folder = live.processes[KUBELET].flag("cert-dir", "/var/lib/kubelet/pki")
        await host.run("save the old files", sh.adopt.enter("node"), sh.adopt.keep_kubelet_certificates(folder))
        await self._retire(host, live, "node", [KUBE_PROXY, KUBELET, CONTAINERD])
        await self._start(staged)
        await await_return(self.api, host, self.node_timeout, _STATUS_PERIOD)

    async def _retire(self, host: Host, live: LiveHost, step: Step, *rounds: list[str]) -> None:
        calls: list[Call] = [sh.lib.lock(), sh.adopt.enter(step), sh.adopt.start_moving()]
        for names in rounds:
            if pods := {path: name for path, name in old_manifests(live).items() if name in names}:
                calls += [sh.adopt.put_aside(*pods), sh.adopt.end_static_pods(*pods.values())]
            for name in (name for name in names if live.processes[name].unit):
                unit = live.processes[name].unit
                # One that has the name of ours serves until ours is started in its place.
                calls.append(sh.adopt.retire_unit(unit, "keep" if step == "node" and unit == name else "stop"))
        await host.run("stop the old programs", *calls, timeout=600)

    async def _start(self, staged: list[Convergence]) -> None:
        for convergence in staged:
            await (await convergence.replan()).apply(reversible=False)

    async def _await_members(self, host: Host) -> None:
        """etcd's members are the listed ones, and all are healthy."""
        step, own = "ask etcd", url(self.spec.nodes[host.name].ip, CLIENT_PORT)
        listing = json.loads(await host.run(step, sh.adopt.our_etcdctl(own, "member", "list", "--write-out=json")))
        peers = {url(node.ip, PEER_PORT) for node in self.spec.etcd_members}
        for row in listing["members"]:
            if row["peerURLs"][0] not in peers or row.get("isLearner"):
                cause = f"etcd has the member {row.get('name') or row['peerURLs'][0]}, which is no listed voter"
                raise NodeError(host.name, step, cause + ": list it, or remove it from etcd", _AGAIN)
        async for _ in attempts(60, 1):
            result = await host.attempt(step, sh.adopt.our_etcdctl(own, "endpoint", "health", "--cluster"))
            if not result.status:
                return
        raise NodeError(host.name, step, "not every member of etcd is healthy", _AGAIN, result.stderr[-1000:])
