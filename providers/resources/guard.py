"""It depends on all of the cluster: an `up` changes it last, and a destroy would delete it first.

It carries `protect`, and refuses a destroy from an old state. A destroy calls no other resource before it, so it has a
record of its own on the masters: the generation of the last `up` that got as far as this.
"""

from typing import Any

from kubewright.model.errors import Unreachable
from kubewright.model.host.drift import Drift, Found
from kubewright.model.state import props, status
from kubewright.providers.runtime.kind import Kind, Step
from kubewright.providers.runtime.session import offering_abandon
from kubewright.remote.fence import Fence

GuardStep = Step[props.Guard, status.Generation]


class Guard(Kind[props.Guard, status.Generation]):
    async def apply(self, step: GuardStep) -> None:
        if step.old:
            # For a host that was down when this run began. It may be the only one left that an old copy would ask.
            await step.session.pass_fence(step.new.cluster, again=True)
        if generation := step.new.generation:
            step.status.generations = list(dict.fromkeys([*step.status.generations, generation]))
            # Also those that have just been demoted: an old copy would ask them.
            fence = _fence(step, (step.old.connections if step.old else {}) | step.new.connections)
            await fence.move(await fence.read(), generation)

    async def read(self, step: GuardStep) -> dict[str, Any]:
        fence = _fence(step, step.new.connections)
        is_lacking = {*(await fence.read()).values()} - {step.new.generation} or fence.blank
        return {"drift": [Drift(Found.CHANGE_UNRECORDED)] if is_lacking else []}

    async def delete(self, step: GuardStep) -> None:
        if step.new.generation:
            # The cluster is ending, whatever a program has declared, as in `destroy --run-program`.
            step.session.is_up = False
        fence = _fence(step, step.new.connections)
        if not await fence.check():
            for error in (error for error in fence.errors if isinstance(error, Unreachable)):
                with offering_abandon(error.node, error.step):
                    raise error


def _fence(step: GuardStep, masters: dict[str, str]) -> Fence:
    return step.session.fence(step.new.cluster, masters, step.status.generations, "finished")
