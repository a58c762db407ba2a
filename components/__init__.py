"""Pulumi components that declare a cluster."""

from kubewright.model.collector import lasting

with lasting():
    from kubewright.components.cluster import Cluster
    from kubewright.components.program import run

__all__ = ["Cluster", "run"]
