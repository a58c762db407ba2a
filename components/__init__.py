"""Pulumi components that declare a cluster."""

from kubewright.components.cluster import Cluster
from kubewright.components.program import run

__all__ = ["Cluster", "run"]
