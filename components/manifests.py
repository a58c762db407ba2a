"""The components that are Kubernetes objects."""

import pulumi

from kubewright.components.resources import Component, Managed, Manifests, Scope
from kubewright.model import props
from kubewright.model.objects import Object, key
from kubewright.model.render.blueprint import Blueprint
from kubewright.model.render.coredns import coredns
from kubewright.model.render.text import to_yaml


def inline(objects: list[Object]) -> dict[str, str]:
    return {key(item): to_yaml(item) for item in objects}


class Cni(Component):
    """With `bridge` and `none` it holds nothing: the bridge network is a unit on each node."""

    def __init__(self, scope: Scope, parent: pulumi.Resource, after: list[Managed]) -> None:
        super().__init__(scope.name, parent)
        self.resources: list[Managed] = []
        self.register_outputs({})


class Dns(Component):
    def __init__(self, scope: Scope, parent: pulumi.Resource, after: list[Managed]) -> None:
        super().__init__(scope.name, parent)

        def render(blueprint: Blueprint) -> props.Manifests:
            network, objects = blueprint.config.network, inline(coredns(blueprint))
            if network.cni == "none":
                return props.Manifests(objects=objects)
            query = props.DnsQuery(
                server=blueprint.dns_address, name=f"kubernetes.default.svc.{network.cluster_domain}"
            )
            return props.Manifests(objects=objects, limit="dns", dns=query)

        self.manifests = scope.declare(Manifests, f"{scope.name}-dns", self, render, after=after)
        self.register_outputs({})
