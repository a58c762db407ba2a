"""A worker of somebody else's cluster."""

from typing import Any

import pulumi

from kubewright.components.resources import After, Enrolment, Introduction, Managed, Membership
from kubewright.components.worker import Worker
from kubewright.model import props
from kubewright.model.config import ClusterConfig
from kubewright.model.nodes import Node
from kubewright.model.render.blueprint import Blueprint
from kubewright.model.render.text import merge


def foreign(config: ClusterConfig) -> props.Foreign | None:
    if not (join := config.join):
        return None
    return props.Foreign(
        endpoint=join.endpoint,
        ca_hash=join.ca_cert_hash,
        address=join.address or "",
        kubelet_dir=config.data_dirs.kubelet,
    )


def token(config: ClusterConfig) -> str:
    return config.join.token.get_secret_value() if config.join else ""


class ForeignWorker(Worker):
    def introduce(self, after: After) -> pulumi.Output[str]:
        """Returns the keyring to install it with, which holds only that cluster's CA certificate."""

        def render(blueprint: Blueprint, node: Node) -> props.Introduction:
            config = blueprint.config
            overridden = sorted(merge({}, config.overrides.kubelet, node.overrides.kubelet))
            cluster = foreign(config)
            assert cluster
            return props.Introduction(
                node=node.name,
                foreign=cluster,
                token=token(config),
                kubernetes=blueprint.release.versions["kubernetes"],
                overridden=overridden,
            )

        introduction = self._declare(Introduction, render, after=after)
        return introduction.secrets.apply(lambda held: (held or {}).get("keyring", ""))

    def _declare(self, cls: type[Managed], render: Any, **options: Any) -> Managed:
        # Unlike a Membership, an Enrolment is deleted in a destroy too: that cluster lives on.
        return super()._declare(Enrolment if cls is Membership else cls, render, **options)
