"""What runs on masters only. Each resource takes all of them, so that their order is plain code in its provider."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import pulumi

from kubewright.components.manifests import inline
from kubewright.components.resources import EtcdMembers, Manifests, Masters
from kubewright.components.scope import After, Component, Scope
from kubewright.model import props, rotation
from kubewright.model.marks import derive
from kubewright.model.nodes import Node
from kubewright.model.render import controlplane, etcd
from kubewright.model.render.blueprint import Blueprint, url
from kubewright.model.render.text import flags

T = TypeVar("T")


def _masters(blueprint: Blueprint) -> list[Node]:
    return blueprint.masters


def _for_each(blueprint: Blueprint, render: Callable[[Blueprint, Node], T]) -> dict[str, T]:
    return {node.name: derive(partial(render, blueprint, node)) for node in blueprint.masters}


def _addresses(blueprint: Blueprint) -> dict[str, str]:
    return derive(lambda: {node.name: node.ip for node in blueprint.masters})


class Etcd(Component):
    """A cluster's etcd members: `Cluster.etcd`."""

    def __init__(self, scope: Scope, parent: pulumi.Resource, keyring: pulumi.Output[str], after: After) -> None:
        self._register("kubewright:index:Etcd", scope.name, scope, parent)

        def render(blueprint: Blueprint) -> props.Etcd:
            config = blueprint.config
            return props.Etcd.model_construct(
                hosts=_for_each(blueprint, etcd.member),
                addresses=_addresses(blueprint),
                data_dir=config.data_dirs.stored("etcd"),
                snapshots=config.data_dirs.stored("snapshots"),
                extra_flags=derive(lambda: flags({}, config.extra_args.etcd)),
                rotation=config.rotation.overlapping(rotation.ETCD_CA),
                # The snapshot is taken here, before any of them changes.
                versions=blueprint.versions("kubernetes", "etcd"),
            )

        self.members = scope.declare(
            EtcdMembers, scope.name, self, render, reaches=_masters, keyring=keyring, after=after
        )
        self.register_outputs({})

    @property
    def endpoints(self) -> pulumi.Output[list[str]]:
        """Each member's URL for clients."""
        return self._once([self.members], lambda it: [url(node.ip, etcd.CLIENT_PORT) for node in it.masters])

    @property
    def version(self) -> pulumi.Output[str]:
        return self._once([self.members], lambda it: it.release.versions["etcd"])


class ControlPlane(Component):
    """A cluster's API servers, controller managers and schedulers: `Cluster.control_plane`."""

    def __init__(self, scope: Scope, parent: pulumi.Resource, keyring: pulumi.Output[str], after: After) -> None:
        self._register("kubewright:index:ControlPlane", scope.name, scope, parent)

        def render(blueprint: Blueprint) -> props.Hosts:
            return props.Hosts.model_construct(
                hosts=_for_each(blueprint, controlplane.control_plane),
                addresses=_addresses(blueprint),
                rotation=blueprint.config.rotation.overlapping(*rotation.TITLES),
                versions=blueprint.versions("kubernetes"),
            )

        def rules(_: Blueprint) -> props.Manifests:
            return props.Manifests(objects=inline(controlplane.access_rules()), break_glass=True)

        self.masters = scope.declare(Masters, scope.name, self, render, reaches=_masters, keyring=keyring, after=after)
        self.access = scope.declare(Manifests, f"{scope.name}-access", self, rules, after=[self.masters])
        self.register_outputs({})

    @property
    def endpoints(self) -> pulumi.Output[dict[str, str]]:
        """Each API server's URL, by its master's name."""
        return self._once([self.access], lambda it: _for_each(it, Blueprint.master_endpoint))

    @property
    def version(self) -> pulumi.Output[str]:
        return self._once([self.access], lambda it: it.release.versions["kubernetes"])
