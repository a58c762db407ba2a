"""A Kubernetes cluster, as described in cluster.yaml."""

from kubewright.components import run

run()
