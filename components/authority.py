"""The cluster's CAs and keys."""

import asyncio
import time
from collections.abc import Sequence
from datetime import UTC, datetime

import pulumi

from kubewright.components.resources import Authorities, Component, Rotation, Scope
from kubewright.model import cluster_id, props
from kubewright.model.certificates import LEAF_LIFE, AuthorityName
from kubewright.model.own_authorities import expiry, read_certificates
from kubewright.model.pki import Keyring


class CertificateAuthority(Component):
    def __init__(self, scope: Scope, parent: pulumi.Resource) -> None:
        super().__init__(scope.name, parent)
        own = read_certificates(scope.design.draft.config)
        for name, authority in own.items():
            if (end := expiry(authority)) < datetime.now(UTC) + LEAF_LIFE:
                pulumi.log.warn(f"the {name} CA ends on {end:%Y-%m-%d}, and so does all that it signs", self)
        self._scope, self._stages = scope, scope.design.draft.config.rotation.stages()
        wanted = props.Authorities(own=own, rotation=self._stages)
        self._start = time.time()
        self._anchor = scope.anchor = scope.declare(Authorities, scope.name, self, lambda _: wanted)
        self.keyring: pulumi.Output[str] = scope.anchor.secrets["keyring"]
        self.register_outputs({})

    def finish_stage(self, after: Sequence[pulumi.Resource]) -> list[pulumi.Resource]:
        """Declared only while a rotation is under way."""
        if not self._stages:
            return []
        scope, wanted = self._scope, props.Rotation(rotation=self._stages)
        return [scope.declare(Rotation, scope.name, self, lambda _: wanted, keyring=self.keyring, after=after)]

    def unless_new(self, resources: Sequence[pulumi.Resource]) -> pulumi.Output[pulumi.Resource]:
        """To depend on: it waits for the resources, but not in the run that makes the cluster.

        State has it as the authorities in either case. Pulumi writes all of state for each resource whose
        dependencies change, which would be every worker in the second run.
        """

        async def wait(id_: str) -> pulumi.Resource:
            if not cluster_id.made_since(id_, self._start):
                await asyncio.gather(*(resource.urn.future() for resource in resources))
            return self._anchor

        return self._anchor.id.apply(wait)

    def only(self, authority: AuthorityName) -> pulumi.Output[str]:
        return self.keyring.apply(lambda text: Keyring.model_validate_json(text).only(authority).model_dump_json())
