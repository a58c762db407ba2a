"""One node. A master is one too, so that changing a node's role changes no URN, and so deletes nothing."""

from typing import Any

import pulumi

from kubewright.components.hooks import NodeHooks, hooks_of
from kubewright.components.resources import After, Claim, Component, Managed, Membership, NodeUnits, Scope
from kubewright.model import props, rotation
from kubewright.model.errors import InputError
from kubewright.model.network_needs import AGENTS
from kubewright.model.nodes import Node
from kubewright.model.render import node as rendering
from kubewright.model.render.blueprint import Blueprint
from kubewright.model.render.containerd import proxy_variables
from kubewright.model.requirements import host_setup


class Worker(Component):
    """Declared in three steps, because the cluster's own resources come between them."""

    def __init__(self, scope: Scope, parent: pulumi.Resource, node: str) -> None:
        # No node's name holds a slash, so two clusters' nodes cannot collide.
        self._label = f"{scope.name}/{node}"
        super().__init__(self._label, parent)
        self._scope, self._node = scope, node

    def _only(self, blueprint: Blueprint) -> list[Node]:
        return [blueprint.nodes[self._node]]

    def _declare(self, cls: type[Managed], render: Any, **options: Any) -> Managed:
        def own(blueprint: Blueprint) -> Any:
            return render(blueprint, blueprint.nodes[self._node])

        return self._scope.declare(cls, self._label, self, own, reaches=self._only, **options)

    @property
    def connection(self) -> pulumi.Output[Any]:
        """For your own pulumi-command resources, which then come after the node joins and go before it leaves."""
        try:
            login = self._hooks.connection()
        except InputError as error:
            raise pulumi.RunError(str(error)) from None
        return self._joined.urn.apply(lambda _: login)

    def claim_host(self, after: After) -> pulumi.Resource:
        def render(blueprint: Blueprint, node: Node) -> props.Claim:
            return props.Claim(
                cluster_name=blueprint.name,
                node=node.name,
                place=blueprint.config.connection(node).place,
                setup=host_setup(blueprint, node),
                proxy=proxy_variables(blueprint.config),
            )

        sources = self._scope.design.sources(self._node)
        needed = sources.apply(lambda found: [*after, *found]) if isinstance(sources, pulumi.Output) else after
        self.claim = self._declare(Claim, render, after=needed)
        self._hooks = NodeHooks(self._scope.design, self, self._label, self._node, self.claim)
        # What is made right after the claim is deleted right before the reset.
        self._prepared = self._hooks.declare("beforeRemoval", self._hooks.declare("beforeInstall", self.claim))
        return self._prepared

    def install(self, keyring: pulumi.Output[str], after: After) -> Managed:
        def render(blueprint: Blueprint, node: Node) -> props.Node:
            return props.Node(
                hosts={node.name: rendering.node_state(blueprint, node)},
                addresses={node.name: node.ip},
                master=blueprint.is_master(node),
                etcd_folders=[blueprint.config.data_dirs.etcd, blueprint.config.data_dirs.snapshots],
                kubelet_dir=blueprint.config.data_dirs.kubelet,
                rotation=blueprint.config.rotation.overlapping(rotation.KUBERNETES_CA, rotation.SERVICE_ACCOUNT_KEY),
                versions={name: blueprint.release.versions[name] for name in ("kubernetes", "containerd")},
                removal_hooks=bool(hooks_of(blueprint, node.name, "beforeRemoval")),
            )

        self.units = self._declare(NodeUnits, render, keyring=keyring, after=[self._prepared, *after])
        return self.units

    def join(self, after: After) -> pulumi.Resource:
        def render(blueprint: Blueprint, node: Node) -> props.Membership:
            return props.Membership(
                node=node.name,
                labels=rendering.labels(blueprint, node),
                taints=rendering.taints(blueprint, node),
                await_ready=blueprint.config.network.cni != "none",
                network_agent=AGENTS.get(blueprint.config.network.cni, ""),
            )

        membership = self._declare(Membership, render, after=[self.units, *after])
        self._joined = self._hooks.declare("afterJoin", membership)
        self.register_outputs({})
        return self._joined
