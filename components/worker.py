"""One node. A master is one too, so that changing a node's role changes no URN, and so deletes nothing."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pulumi

from kubewright.components.args import WorkerArgs
from kubewright.components.design import refusing
from kubewright.components.hooks import NodeHooks, hooks_of
from kubewright.components.preflight import declare_preflight, foreign, token
from kubewright.components.resources import Claim, Enrolment, Guard, Introduction, Managed, Membership, NodeUnits
from kubewright.components.scope import After, Component, Scope, movable
from kubewright.model import props, rotation
from kubewright.model.marks import derive
from kubewright.model.network_needs import AGENTS
from kubewright.model.nodes import Node
from kubewright.model.record import Record
from kubewright.model.render import node as rendering
from kubewright.model.render.blueprint import Blueprint
from kubewright.model.render.containerd import proxy_variables
from kubewright.model.render.text import merge
from kubewright.model.requirements import host_setup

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
            scope = cluster._scope_for_worker(name, args)
            self._begin(scope, name, movable(opts, cluster))
            after = cluster._before_worker
            claim = self._claim([declare_preflight(scope, self, only=name, after=after.check)])
            self._install(after.keyring, [claim])
            joined = self._join(after.join)
            scope.declare(Guard, self._label, self, after=[joined], protect=scope.design.draft.config.protect or None)
        cluster._add(self)

    @property
    def address(self) -> pulumi.Output[str]:
        """Its IP in the cluster, once it has joined."""
        return self._once([self._joined], lambda blueprint: blueprint.nodes[self.name].ip)

    @property
    def connection(self) -> pulumi.Output[Any]:
        """For your own pulumi-command resources, which then come after the node joins and go before it leaves."""
        with refusing():
            login = self._hooks.connection()
        return self._joined.urn.apply(lambda _: login)

    def _begin(self, scope: Scope, name: str, opts: pulumi.ResourceOptions) -> None:
        # No node's name holds a slash, so two clusters' nodes cannot collide.
        self._scope, self.name, self._label = scope, name, f"{scope.name}/{name}"
        self._is_foreign = bool(scope.design.draft.config.join)
        kind = "kubewright:index:ForeignWorker" if self._is_foreign else "kubewright:index:Worker"
        pulumi.ComponentResource.__init__(self, kind, self._label, None, opts)

    def _declare(self, cls: type[Managed], render: Callable[[Blueprint, Node], Record], **options: Any) -> Managed:
        return self._scope.declare(
            cls,
            self._label,
            self,
            lambda blueprint: render(blueprint, blueprint.nodes[self.name]),
            reaches=lambda blueprint: [blueprint.nodes[self.name]],
            **options,
        )

    def _claim(self, after: After) -> pulumi.Resource:
        sources = self._scope.design.sources(self.name)
        needed = sources.apply(lambda found: [*after, *found]) if isinstance(sources, pulumi.Output) else after
        claim = self._declare(Claim, _claim, after=needed)
        self._hooks = NodeHooks(self._scope.design, self, self._label, self.name, claim)
        # What is made right after the claim is deleted right before the reset.
        self._prepared = self._hooks.declare("beforeRemoval", self._hooks.declare("beforeInstall", claim))
        return self._prepared

    def _install(self, keyring: pulumi.Output[str] | None, after: After) -> Managed:
        """With no keyring, it gets one that holds only the CA certificate of somebody else's cluster."""
        if keyring is None:
            introduction = self._declare(Introduction, _introduction, after=[self._prepared])
            keyring = introduction.secrets.apply(lambda held: (held or {}).get("keyring", ""))
        self._units = self._declare(NodeUnits, _units, keyring=keyring, after=[self._prepared, *after])
        return self._units

    def _join(self, after: After) -> pulumi.Resource:
        member = self._declare(Enrolment if self._is_foreign else Membership, _membership, after=[self._units, *after])
        self._joined = self._hooks.declare("afterJoin", member)
        self.register_outputs({})
        return self._joined


class ListedWorker(Worker):
    """One of the config's. The cluster declares it in three steps, because its own resources come between them."""

    def __init__(self, scope: Scope, parent: pulumi.Resource, name: str) -> None:
        self._begin(scope, name, movable(None, parent, listed=True))

    claim_host, install, join = Worker._claim, Worker._install, Worker._join


def _claim(blueprint: Blueprint, node: Node) -> props.Claim:
    return props.Claim(
        cluster_name=derive(lambda: blueprint.name),
        node=node.name,
        place=derive(lambda: blueprint.config.connection(node).place),
        setup=derive(lambda: host_setup(blueprint, node)),
        proxy=derive(lambda: proxy_variables(blueprint.config)),
    )


def _introduction(blueprint: Blueprint, node: Node) -> props.Introduction:
    config = blueprint.config
    cluster = foreign(config)
    assert cluster
    return props.Introduction(
        node=node.name,
        foreign=cluster,
        token=token(config),
        kubernetes=derive(lambda: blueprint.release.versions["kubernetes"]),
        overridden=derive(lambda: sorted(merge({}, config.overrides.kubelet, node.overrides.kubelet))),
    )


def _units(blueprint: Blueprint, node: Node) -> props.Node:
    config = blueprint.config
    return props.Node.model_construct(
        hosts={node.name: derive(lambda: rendering.node_state(blueprint, node))},
        addresses=derive(lambda: {node.name: node.ip}),
        master=blueprint.is_master(node),
        etcd_folders=derive(lambda: [config.data_dirs.etcd, config.data_dirs.snapshots]),
        kubelet_dir=config.data_dirs.stored("kubelet"),
        rotation=config.rotation.overlapping(rotation.KUBERNETES_CA, rotation.SERVICE_ACCOUNT_KEY),
        versions=blueprint.versions("kubernetes", "containerd"),
        removal_hooks=bool(hooks_of(blueprint, node.name, "beforeRemoval")),
    )


def _membership(blueprint: Blueprint, node: Node) -> props.Membership:
    return props.Membership(
        node=node.name,
        labels=derive(lambda: rendering.labels(blueprint, node)),
        taints=derive(lambda: rendering.taints(blueprint, node)),
        await_ready=blueprint.config.network.cni != "none",
        network_agent=AGENTS.get(blueprint.config.network.cni, ""),
    )
