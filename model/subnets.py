"""The subnets that nodes are in. Rules name these and not nodes, so that one more worker changes no other node."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from ipaddress import ip_address, ip_network
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kubewright.model.config import ClusterConfig
    from kubewright.model.nodes import Node


# The program puts addresses from here in place of outputs that are unknown at preview.
_PLACEHOLDERS = ip_network("240.0.0.0/4")


def subnets(config: ClusterConfig, nodes: Iterable[Node]) -> list[str]:
    ranges = tuple(config.firewall.node_ranges)
    return sorted({_subnet(address, ranges) for node in nodes for address in node.addresses} - {""})


def self_join_ranges(config: ClusterConfig) -> list[str]:
    return config.self_join.node_ranges or subnets(config, config.nodes)


@cache
def _subnet(address: str, ranges: tuple[str, ...]) -> str:
    parsed = ip_address(address)
    if parsed in _PLACEHOLDERS:
        return ""
    usual = str(ip_network(f"{address}/{24 if parsed.version == 4 else 64}", strict=False))
    return next((span for span in ranges if parsed in ip_network(span)), usual)
