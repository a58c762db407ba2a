"""The cluster's CAs and keys. They exist only in state, and this resource's id is the cluster's."""

from datetime import UTC, datetime

from kubewright.model import props
from kubewright.providers.kind import Kind, Step


class Authorities(Kind[props.Authorities]):
    schema = props.Authorities
    records_failure = False

    async def apply(self, step: Step[props.Authorities]) -> None:
        from kubewright.model.pki import Keyring

        if step.old is None:
            step.secrets["keyring"] = Keyring.generate(datetime.now(UTC)).model_dump_json()


KIND = Authorities()
