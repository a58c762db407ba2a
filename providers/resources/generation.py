"""Gives the state a new generation for each change of the config. `remote/fence.py` says what that is for."""

import os
import secrets
from datetime import UTC, datetime
from typing import Any

from kubewright.model.host.drift import Drift, Found
from kubewright.model.state import props, status
from kubewright.providers.runtime import session
from kubewright.providers.runtime.kind import GenerationStep, Kind
from kubewright.remote.fence import TRUST_STATE, Fence, StateBehind


class Generation(Kind[props.Generation, status.Generation]):
    records_failure = False
    is_fenced = False

    def check(self, olds: dict[str, Any], news: dict[str, Any]) -> dict[str, Any]:
        """Not in `diffed`: Pulumi also diffs in a refresh, which a destroy may begin with."""
        session.current().is_up = True
        return news

    def is_asked_for(self, olds: dict[str, Any]) -> bool:
        """A state that overrules the cluster records that."""
        return bool(os.environ.get(TRUST_STATE))

    def diffed(self, olds: dict[str, Any]) -> None:
        session.current().expect(olds["connections"], status.Generation.load(olds).generations)

    async def apply(self, step: GenerationStep) -> None:
        if os.environ.get(TRUST_STATE) or (step.old and step.old.found(Found.STATE_BEHIND)):
            # Saved, since this run may end before it has told every master.
            overruled = {*(await _fence(step).check()).values()} - {"", *step.status.generations}
            step.status.generations = [*step.status.generations, *sorted(overruled)]
        step.status.generations = [*step.status.generations, f"{datetime.now(UTC):%Y%m%dT%H%MZ}-{secrets.token_hex(4)}"]
        step.session.expect(step.old.connections if step.old else {}, step.status.generations)

    async def read(self, step: GenerationStep) -> dict[str, Any]:
        try:
            await _fence(step).check()
        except StateBehind:
            return {"drift": [Drift(Found.STATE_BEHIND)]}
        return {"drift": []}


def _fence(step: GenerationStep) -> Fence:
    return step.session.fence(step.new.cluster, step.new.connections, step.status.generations)
