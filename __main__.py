"""The Pulumi program: one cluster, from the stack's config."""

from kubewright.components import run

run()
