"""The end of a rotation's stage. It runs after everything else, so its record says that the next stage is safe."""

from typing import TYPE_CHECKING, Any

from kubewright.model import props, rotation
from kubewright.providers.kind import Kind, Step

if TYPE_CHECKING:
    from kubewright.model.pki import Keyring


class Rotation(Kind[props.Rotation]):
    schema = props.Rotation

    async def apply(self, step: Step[props.Rotation]) -> None:
        from kubewright.model.pki import encryption_key_name
        from kubewright.remote import rotation as cluster

        api, stages, keyring = step.api(), step.new.rotation, _keyring(step)
        signer = keyring.material("token-signer").strip()
        if stages.get(rotation.ENCRYPTION_KEY) in ("trust", "reissue"):
            step.call.say("encrypting every Secret with the current key")
            await cluster.rewrite_secrets(api, encryption_key_name(keyring.encryption[0]))
        if stages.get(rotation.SERVICE_ACCOUNT_KEY) in ("trust", "reissue"):
            await cluster.restart_token_copiers(api, signer, first=stages[rotation.SERVICE_ACCOUNT_KEY] == "reissue")
            if stale := await cluster.stale_token_secrets(api, signer):
                step.call.warn(f"the tokens in these Secrets are replaced when a key is dropped: {', '.join(stale)}")
        elif stale := await cluster.renew_token_secrets(api, signer):
            step.call.warn(f"these Secrets have new tokens, and copies of the old ones are void: {', '.join(stale)}")
        await cluster.prune_published_authorities(api, keyring.trusted("kubernetes"), keyring.trusted("front-proxy"))
        await cluster.record_finished(api, keyring.serial)

    async def read(self, step: Step[props.Rotation]) -> dict[str, Any]:
        from kubewright.remote.rotation import last_finished

        recorded = (await last_finished(step.api())).serial == _keyring(step).serial
        return {"drift": [] if recorded else ["the cluster has no record that this stage was finished"]}


def _keyring(step: Step[props.Rotation]) -> "Keyring":
    from kubewright.model.pki import Keyring

    return Keyring.model_validate_json(step.new.keyring)


KIND = Rotation()
