"""The components that are Kubernetes objects."""

import pulumi

from kubewright.components.resources import After, Component, Managed, Manifests, Scope
from kubewright.model import props
from kubewright.model.objects import Object, key
from kubewright.model.render.blueprint import Blueprint
from kubewright.model.render.coredns import coredns
from kubewright.model.render.text import to_yaml
from kubewright.model.render.upstream import describe


def inline(objects: list[Object]) -> dict[str, str]:
    return {key(item): to_yaml(item) for item in objects}


class Cni(Component):
    """With `bridge` and `none` it holds nothing: the bridge network is a unit on each node."""

    def __init__(self, scope: Scope, parent: pulumi.Resource, after: After) -> None:
        super().__init__(scope.name, parent)
        self.resources: list[Managed] = []
        if (name := scope.design.draft.config.network.cni) in ("calico", "flannel"):

            def render(blueprint: Blueprint) -> props.Manifests:
                return props.Manifests(upstream=describe(blueprint, name), limit="network")

            self.resources.append(scope.declare(Manifests, f"{scope.name}-cni", self, render, after=after))
        self.register_outputs({})


class Dns(Component):
    def __init__(self, scope: Scope, parent: pulumi.Resource, after: After) -> None:
        super().__init__(scope.name, parent)

        def render(blueprint: Blueprint) -> props.Manifests:
            network = blueprint.config.network
            own = describe(blueprint, "coredns") if "coredns" in blueprint.release.manifests else None
            objects = {} if own else inline(coredns(blueprint))
            if network.cni == "none":
                return props.Manifests(objects=objects, upstream=own)
            query = props.DnsQuery(
                server=blueprint.dns_address, name=f"kubernetes.default.svc.{network.cluster_domain}"
            )
            return props.Manifests(objects=objects, upstream=own, limit="dns", dns=query)

        self.manifests = scope.declare(Manifests, f"{scope.name}-dns", self, render, after=after)
        self.register_outputs({})
