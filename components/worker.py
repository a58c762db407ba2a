"""One node. A master is one too, so that changing a node's role changes no URN, and so deletes nothing."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pulumi

from kubewright.components.args import WorkerArgs
from kubewright.components.factory import After, Component, ResourceFactory, movable
from kubewright.components.hooks import NodeHooks, hooks_of
from kubewright.components.inputs import refusing
from kubewright.components.preflight import declare_preflight, external_cluster, token
from kubewright.components.resources import (
    Claim,
    Discovery,
    EtcdHost,
    ExternalMembership,
    Guard,
    Managed,
    Membership,
    NodeUnits,
)
from kubewright.config.marks import derive
from kubewright.config.schema.nodes import Node
from kubewright.model.host.requirements import host_setup
from kubewright.model.networks import NETWORK_MANIFESTS
from kubewright.model.pki import rotation
from kubewright.model.render import node as rendering
from kubewright.model.render.containerd import proxy_variables
from kubewright.model.render.text import merge
from kubewright.model.roles import Role
from kubewright.model.spec import ClusterSpec
from kubewright.model.state import props
from kubewright.model.state.record import Record

if TYPE_CHECKING:
    from kubewright.components.cluster import Cluster


class Worker(Component):
    """A node of a cluster. `args` has the keys of an entry of `workers`, but for the name.

    Removing it drains the node and resets its host.
    """

    name: str

    def __init__(
        self, name: str, cluster: "Cluster", args: WorkerArgs, opts: pulumi.ResourceOptions | None = None
    ) -> None:
        with refusing():
            factory = cluster._factory_for_worker(name, args)
            self._begin(factory, name, movable(opts, cluster))
            after = cluster._before_worker
            claim = self._claim([declare_preflight(factory, self, only=name, after=after.check)])
            self._install(after.keyring, [claim])
            joined = self._join(after.join)
            factory.declare(
                Guard, self._label, self, after=[joined], protect=factory.inputs.draft.config.protect or None
            )
        cluster.workers[name] = self
        cluster._own.append(joined)

    @property
    def address(self) -> pulumi.Output[str]:
        """Its IP in the cluster, once it has joined."""
        return self._once([self._joined], lambda spec: spec.nodes[self.name].ip)

    @property
    def connection(self) -> pulumi.Output[Any]:
        """For your own pulumi-command resources, which then come after the node joins and go before it leaves."""
        with refusing():
            login = self._hooks.connection()
        return self._joined.urn.apply(lambda _: login)

    def _begin(self, factory: ResourceFactory, name: str, opts: pulumi.ResourceOptions) -> None:
        # No node's name holds a slash, so two clusters' nodes cannot collide.
        self._factory, self.name, self._label = factory, name, f"{factory.name}/{name}"
        self._is_external = bool(factory.inputs.draft.config.join)
        kind = "kubewright:index:ForeignWorker" if self._is_external else "kubewright:index:Worker"
        pulumi.ComponentResource.__init__(self, kind, self._label, None, opts)

    def _declare(self, cls: type[Managed], render: Callable[[ClusterSpec, Node], Record], **options: Any) -> Managed:
        return self._factory.declare(
            cls,
            self._label,
            self,
            lambda spec: render(spec, spec.nodes[self.name]),
            reaches=lambda spec: [spec.nodes[self.name]],
            cluster=self._factory.cluster_id,
            **options,
        )

    def _claim(self, after: After) -> pulumi.Resource:
        sources = self._factory.inputs.sources(self.name)
        needed = sources.apply(lambda found: [*after, *found]) if isinstance(sources, pulumi.Output) else after
        claim = self._declare(Claim, claim_props, after=needed)
        self._hooks = NodeHooks(self._factory.inputs, self, self._label, self.name, claim)
        # What is made right after the claim is deleted right before the reset.
        self._prepared = self._hooks.declare("beforeRemoval", self._hooks.declare("beforeInstall", claim))
        return self._prepared

    def _install(self, keyring: pulumi.Output[str] | None, after: After) -> Managed:
        """With no keyring, it gets one that holds only the CA certificate of somebody else's cluster."""
        if keyring is None:
            discovery = self._declare(Discovery, _discovery, after=[self._prepared])
            keyring = discovery.secrets.apply(lambda held: (held or {}).get("keyring", ""))
        self._units = self._declare(NodeUnits, node_props, keyring=keyring, after=[self._prepared, *after])
        return self._units

    def _join(self, after: After) -> pulumi.Resource:
        member = self._declare(
            ExternalMembership if self._is_external else Membership, _membership, after=[self._units, *after]
        )
        return self._finish(member)

    def _finish(self, last: Managed) -> pulumi.Resource:
        self._joined = self._hooks.declare("afterJoin", last)
        self.register_outputs({})
        return self._joined


class ListedWorker(Worker):
    """One of the config's. The cluster declares it in three steps, because its own resources come between them."""

    def __init__(self, factory: ResourceFactory, parent: pulumi.Resource, name: str) -> None:
        self._begin(factory, name, movable(None, parent, listed=True))

    claim_host, install, join = Worker._claim, Worker._install, Worker._join


class ListedEtcdHost(ListedWorker):
    """It has a worker's URNs, so that moving its entry to another list is an update, which its claim refuses."""

    def claim_for_etcd(self, after: After) -> pulumi.Resource:
        return self._declare(EtcdHost, _etcd_host, after=[self._claim(after)])

    def finish(self) -> pulumi.Resource:
        return self._finish(self._units)


def _etcd_host(spec: ClusterSpec, node: Node) -> props.EtcdHost:
    return props.EtcdHost(node=node.name, data_dir=spec.config.data_dirs.stored("etcd"), groups=sorted(node.groups))


def claim_props(spec: ClusterSpec, node: Node) -> props.Claim:
    return props.Claim(
        cluster_name=derive(lambda: spec.name),
        node=node.name,
        ssh_target=derive(lambda: spec.config.connection(node).ssh_target),
        setup=derive(lambda: host_setup(spec, node)),
        proxy=derive(lambda: proxy_variables(spec.config)),
        etcd_only=spec.role(node) is Role.ETCD,
    )


def _discovery(spec: ClusterSpec, node: Node) -> props.Discovery:
    config = spec.config
    cluster = external_cluster(config)
    assert cluster
    return props.Discovery(
        node=node.name,
        external_cluster=cluster,
        token=token(config),
        kubernetes=derive(lambda: spec.release.versions["kubernetes"]),
        overridden=derive(lambda: sorted(merge({}, *config.layers(node).overrides("kubelet")))),
    )


def node_props(spec: ClusterSpec, node: Node) -> props.Node:
    config, role = spec.config, spec.role(node)
    keys = [rotation.KUBERNETES_CA, *([rotation.SERVICE_ACCOUNT_KEY] if role.runs_kubelet else [])]
    return props.Node.model_construct(
        hosts={node.name: derive(lambda: rendering.node_state(spec, node))},
        addresses=derive(lambda: {node.name: node.ip}),
        role=role,
        separate_etcd=role is Role.MASTER and bool(config.etcd),
        etcd_folders=derive(lambda: [config.data_dirs.etcd, config.data_dirs.snapshots]),
        kubelet_dir=config.data_dirs.stored("kubelet"),
        rotation=config.rotation.overlapping(*keys),
        versions=spec.versions("kubernetes", "containerd") if role.runs_kubelet else {},
        removal_hooks=node.name in spec.nodes and bool(hooks_of(spec, node.name, "beforeRemoval")),
    )


def _membership(spec: ClusterSpec, node: Node) -> props.Membership:
    return props.Membership(
        node=node.name,
        labels=derive(lambda: rendering.labels(spec, node)),
        taints=derive(lambda: rendering.taints(spec, node)),
        groups=derive(lambda: sorted(node.groups)),
        await_ready=spec.config.network.cni != "none",
        network_agent=manifest.agent if (manifest := NETWORK_MANIFESTS.get(spec.config.network.cni)) else "",
    )
