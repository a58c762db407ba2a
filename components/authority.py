"""The cluster's CAs and keys."""

import pulumi

from kubewright.components.resources import Authorities, Component, Scope
from kubewright.model.certificates import AuthorityName
from kubewright.model.pki import Keyring


class CertificateAuthority(Component):
    def __init__(self, scope: Scope, parent: pulumi.Resource) -> None:
        super().__init__(scope.name, parent)
        scope.anchor = scope.declare(Authorities, scope.name, self)
        self.keyring: pulumi.Output[str] = scope.anchor.secrets["keyring"]
        self.register_outputs({})

    def only(self, authority: AuthorityName) -> pulumi.Output[str]:
        return self.keyring.apply(lambda text: Keyring.model_validate_json(text).only(authority).model_dump_json())
