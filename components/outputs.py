"""What a cluster offers to the stack and to other resources."""

from typing import Any

import pulumi

from kubewright.components.design import Design
from kubewright.components.resources import Managed
from kubewright.model.certificates import ADMIN, expiry_date
from kubewright.model.marks import derive
from kubewright.model.nodes import Node
from kubewright.model.pki import Keyring
from kubewright.model.render.blueprint import Blueprint
from kubewright.model.render.kubeconfig import portable_kubeconfig


def kubeconfig(
    design: Design, keyring: pulumi.Output[str], issued: pulumi.Output[str], last: Managed
) -> pulumi.Output[str]:
    """It depends on the last resource, so whatever uses it is made after the cluster works, and deleted before."""

    def write(values: list[Any]) -> str:
        # `--target` may have left the keys or the control plane out.
        if not (values[0] and values[1]):
            return ""
        keys, day, servers = Keyring.model_validate_json(values[0]), values[1], dict(values[2])
        name = next(iter(servers))
        pair = keys.issue(ADMIN, "", day)
        return portable_kubeconfig(servers, keys.trusted("kubernetes"), f"{name}-admin", pair.certificate, pair.key)

    servers = design.output(lambda blueprint: [list(pair) for pair in blueprint.contexts.items()])
    return pulumi.Output.secret(pulumi.Output.all(keyring, issued, servers, last.id).apply(write))


def endpoint(design: Design) -> pulumi.Output[str]:
    return design.output(lambda blueprint: blueprint.endpoint)


def nodes(design: Design) -> pulumi.Output[dict[str, dict[str, str]]]:
    def describe(blueprint: Blueprint, node: Node) -> dict[str, str]:
        return {
            "role": "master" if blueprint.is_master(node) else "worker",
            "host": node.stored("host"),
            "address": derive(lambda: node.ip),
        }

    return design.output(lambda blueprint: {name: describe(blueprint, node) for name, node in blueprint.nodes.items()})


def expiry(resources: list[Managed]) -> pulumi.Output[str]:
    days = pulumi.Output.all(*(resource.issued for resource in resources))
    # A resource that `--target` left out has no outputs.
    return days.apply(lambda found: expiry_date(min(filter(None, found))) if any(found) else "")


def verify(design: Design) -> pulumi.Output[dict[str, Any]]:
    def describe(blueprint: Blueprint) -> dict[str, Any]:
        network, image = blueprint.config.network, blueprint.release.image("probe")
        return {
            "dnsAddress": blueprint.dns_address,
            "clusterDomain": network.cluster_domain,
            "dualStack": network.dual_stack,
            "probeImage": image,
            "probeIsBundled": blueprint.release.is_bundled(image),
        }

    return design.output(describe)
