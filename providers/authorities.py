"""The cluster's CAs and keys. They exist only in state, and this resource's id is the cluster's."""

from datetime import UTC, datetime
from typing import Any

from kubewright.model import props
from kubewright.model.errors import InputError
from kubewright.providers.kind import Kind, Step


class Authorities(Kind[props.Authorities]):
    schema = props.Authorities
    records_failure = False

    def check(self, olds: dict[str, Any], news: dict[str, Any]) -> dict[str, Any]:
        from kubewright.model.own_authorities import check_dates

        was, now = (props.Authorities.model_validate({"own": one.get("own") or {}}).own for one in (olds, news))
        for name in sorted({*was, *now}):
            if not olds:
                check_dates(name, now[name], datetime.now(UTC))
            elif name not in was or name not in now or was[name].certificate != now[name].certificate:
                raise InputError(
                    f"authorities: the {name} CA cannot change on a live cluster: every node trusts the present one\n"
                    "  Next: put the old setting back, or run 'pulumi destroy' and build the cluster anew"
                )
        return news

    async def apply(self, step: Step[props.Authorities]) -> None:
        from kubewright.model.own_authorities import read_pair
        from kubewright.model.pki import Keyring

        if step.old is None:
            now = datetime.now(UTC)
            keyring = Keyring.generate(now)
            keyring.authorities |= {name: [read_pair(name, own, now)] for name, own in step.new.own.items()}
            step.secrets["keyring"] = keyring.model_dump_json()


KIND = Authorities()
