"""What runs on masters only. Each resource takes all of them, so that their order is plain code in its provider."""

import pulumi

from kubewright.components.manifests import inline
from kubewright.components.resources import After, Component, EtcdMembers, Manifests, Masters, Scope
from kubewright.model import props, rotation
from kubewright.model.nodes import Node
from kubewright.model.render import controlplane, etcd
from kubewright.model.render.blueprint import Blueprint
from kubewright.model.render.text import flags


def _masters(blueprint: Blueprint) -> list[Node]:
    return blueprint.masters


class Etcd(Component):
    def __init__(self, scope: Scope, parent: pulumi.Resource, keyring: pulumi.Output[str], after: After) -> None:
        super().__init__(scope.name, parent)

        def render(blueprint: Blueprint) -> props.Etcd:
            return props.Etcd(
                hosts={node.name: etcd.member(blueprint, node) for node in blueprint.masters},
                addresses={node.name: node.ip for node in blueprint.masters},
                data_dir=blueprint.config.data_dirs.etcd,
                snapshots=blueprint.config.data_dirs.snapshots,
                extra_flags=flags({}, blueprint.config.extra_args.etcd),
                rotation=blueprint.config.rotation.overlapping(rotation.ETCD_CA),
                # The snapshot is taken here, before any of them changes.
                versions={name: blueprint.release.versions[name] for name in ("kubernetes", "etcd")},
            )

        self.members = scope.declare(
            EtcdMembers, scope.name, self, render, reaches=_masters, keyring=keyring, after=after
        )
        self.register_outputs({})


class ControlPlane(Component):
    def __init__(self, scope: Scope, parent: pulumi.Resource, keyring: pulumi.Output[str], after: After) -> None:
        super().__init__(scope.name, parent)

        def render(blueprint: Blueprint) -> props.Hosts:
            return props.Hosts(
                hosts={node.name: controlplane.control_plane(blueprint, node) for node in blueprint.masters},
                addresses={node.name: node.ip for node in blueprint.masters},
                rotation=blueprint.config.rotation.overlapping(*rotation.TITLES),
                versions={"kubernetes": blueprint.release.versions["kubernetes"]},
            )

        def rules(_: Blueprint) -> props.Manifests:
            return props.Manifests(objects=inline(controlplane.access_rules()), break_glass=True)

        self.masters = scope.declare(Masters, scope.name, self, render, reaches=_masters, keyring=keyring, after=after)
        self.access = scope.declare(Manifests, f"{scope.name}-access", self, rules, after=[self.masters])
        self.register_outputs({})
