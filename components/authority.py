"""The cluster's CAs and keys."""

from datetime import UTC, datetime

import pulumi

from kubewright.components.resources import Authorities, Component, Scope
from kubewright.model import props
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
        scope.anchor = scope.declare(Authorities, scope.name, self, lambda _: props.Authorities(own=own))
        self.keyring: pulumi.Output[str] = scope.anchor.secrets["keyring"]
        self.register_outputs({})

    def only(self, authority: AuthorityName) -> pulumi.Output[str]:
        return self.keyring.apply(lambda text: Keyring.model_validate_json(text).only(authority).model_dump_json())
