"""The components that are Kubernetes objects."""

import pulumi

from kubewright.components.resources import Managed, Manifests
from kubewright.components.scope import After, Component, Scope
from kubewright.model import props
from kubewright.model.marks import derive
from kubewright.model.objects import Object, key
from kubewright.model.render.blueprint import Blueprint
from kubewright.model.render.coredns import coredns
from kubewright.model.render.text import to_yaml
from kubewright.model.render.upstream import describe


def inline(objects: list[Object]) -> dict[str, str]:
    return {key(item): to_yaml(item) for item in objects}


class Cni(Component):
    """A cluster's pod network: `Cluster.cni`. With `bridge` it holds nothing, for that is a unit on each node."""

    kind: str
    """`network.cni`."""

    def __init__(self, scope: Scope, parent: pulumi.Resource, after: After) -> None:
        self._register("kubewright:index:Cni", scope.name, scope, parent)
        self.kind = scope.design.draft.config.network.cni
        self.resources: list[Managed] = []
        if self.kind in ("calico", "flannel"):

            def render(blueprint: Blueprint) -> props.Manifests:
                return props.Manifests(upstream=derive(lambda: describe(blueprint, self.kind)), limit="network")

            self.resources.append(scope.declare(Manifests, f"{scope.name}-cni", self, render, after=after))
        self.register_outputs({})

    @property
    def pod_ranges(self) -> pulumi.Output[list[str]]:
        return self._once(self.resources, lambda it: it.config.network.pod_ranges)


class Dns(Component):
    """A cluster's CoreDNS: `Cluster.dns`."""

    def __init__(self, scope: Scope, parent: pulumi.Resource, after: After) -> None:
        self._register("kubewright:index:Dns", scope.name, scope, parent)
        self.manifests = scope.declare(Manifests, f"{scope.name}-dns", self, _dns, after=after)
        self.register_outputs({})

    @property
    def address(self) -> pulumi.Output[str]:
        return self._once([self.manifests], lambda it: it.dns_address)

    @property
    def domain(self) -> pulumi.Output[str]:
        return self._once([self.manifests], lambda it: it.config.network.cluster_domain)


def _dns(blueprint: Blueprint) -> props.Manifests:
    network = blueprint.config.network

    def is_own() -> bool:
        return "coredns" in blueprint.release.manifests

    def query() -> props.DnsQuery:
        return props.DnsQuery(server=blueprint.dns_address, name=f"kubernetes.default.svc.{network.cluster_domain}")

    objects = derive(lambda: {} if is_own() else inline(coredns(blueprint)))
    own = derive(lambda: describe(blueprint, "coredns") if is_own() else None)
    if network.cni == "none":
        return props.Manifests(objects=objects, upstream=own)
    return props.Manifests(objects=objects, upstream=own, limit="dns", dns=derive(query))
