"""The checks that come before any change to a host."""

import pulumi

from kubewright.components.resources import Managed, Preflight
from kubewright.components.scope import After, Scope
from kubewright.model import props
from kubewright.model.config import ClusterConfig
from kubewright.model.marks import derive
from kubewright.model.nodes import Node
from kubewright.model.render.blueprint import Blueprint
from kubewright.model.render.joining import entrance
from kubewright.model.requirements import candidates, fixed_settings, requirements
from kubewright.model.stock import stock


def declare_preflight(scope: Scope, parent: pulumi.Resource, *, only: str = "", after: After = ()) -> Managed:
    """For the nodes that the config lists, or `only` for a worker that the program declares by itself."""

    def nodes(blueprint: Blueprint) -> list[Node]:
        return [*blueprint.masters, blueprint.nodes[only]] if only else blueprint.config.nodes

    def render(blueprint: Blueprint) -> props.Preflight:
        config = blueprint.config
        return props.Preflight(
            nodes=candidates(config, nodes(blueprint)),
            only=only,
            requirements=derive(lambda: requirements(config, blueprint.release)),
            fixed={} if only else derive(lambda: fixed_settings(blueprint)),
            stock=derive(lambda: stock(config, blueprint.release)),
            entrance=derive(lambda: entrance(blueprint)),
            foreign=foreign(config),
            token=token(config),
        )

    name = f"{scope.name}/{only}" if only else scope.name
    return scope.declare(Preflight, name, parent, render, reaches=nodes, after=after)


def foreign(config: ClusterConfig) -> props.Foreign | None:
    if not (join := config.join):
        return None
    return props.Foreign(
        endpoint=join.stored("endpoint"),
        ca_hash=join.stored("ca_cert_hash"),
        address=join.stored("address") or "",
        kubelet_dir=config.data_dirs.stored("kubelet"),
    )


def token(config: ClusterConfig) -> str:
    return derive(lambda: config.join.token.get_secret_value() if config.join else "")
