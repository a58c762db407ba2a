"""What a preview warns of. A warning that would be made from a secret or an unknown value is left out."""

from collections.abc import Callable, Iterable
from ipaddress import ip_address, ip_network

import pulumi

from kubewright.model import rules
from kubewright.model.compatibility import cautions
from kubewright.model.marks import track
from kubewright.model.render.addon import pulled_from_upstream
from kubewright.model.render.blueprint import Blueprint
from kubewright.model.subnets import subnets


def about_cluster(blueprint: Blueprint, cluster: pulumi.Resource) -> None:
    def images() -> Iterable[str]:
        if pulled := pulled_from_upstream(blueprint):
            advice = "Hosts without internet need 'kubewright assets fetch' first"
            yield f"neither bundled nor in a mirror: {', '.join(pulled)}. {advice}"

    _warn(cluster, lambda: cautions(blueprint.release.versions | blueprint.release.network_versions))
    if not blueprint.config.join:
        _warn(cluster, lambda: rules.warnings(blueprint.config))
        _warn(cluster, images)


def about_worker(blueprint: Blueprint, name: str, cluster: pulumi.Resource) -> None:
    def subnet() -> Iterable[str]:
        others = subnets(blueprint.config, (node for node in blueprint.config.nodes if node.name != name))
        if others and not any(ip_address(blueprint.nodes[name].ip) in ip_network(span) for span in others):
            advice = "Give firewall.nodeRanges a range that holds both"
            yield f"{name} is in none of the subnets to which the listed nodes open their firewalls. {advice}"

    if blueprint.config.firewall.stored("mode") == "open":
        _warn(cluster, subnet)


def _warn(cluster: pulumi.Resource, find: Callable[[], Iterable[str]]) -> None:
    if isinstance(found := track(lambda: list(find())), list):
        for warning in found:
            pulumi.log.warn(warning, cluster)
