"""The last step before a host loses etcd. State cannot say that it is no member: a killed run records nothing."""

from contextlib import suppress
from typing import Any

from kubewright.model.errors import NodeError
from kubewright.model.host.state import HostState
from kubewright.model.render.sockets import LOOPBACK
from kubewright.model.roles import Role
from kubewright.model.state import props, status
from kubewright.providers.resources.etcd import clients
from kubewright.providers.runtime.kind import Kind, Step
from kubewright.providers.runtime.session import is_abandoned, offering_abandon
from kubewright.remote import etcd_health, quorum
from kubewright.remote.etcd import Listed, Member
from kubewright.remote.host import sh
from kubewright.remote.host.observe import observe
from kubewright.remote.together import attempts

_PATIENCE = 30
_VOTES = "the config has it as no member, but it votes in etcd"
_REFRESH = "run 'pulumi up --refresh'"


def _others(step: Step[Any, Any], name: str) -> list[Member]:
    return [one for one in step.session.etcd_roster(step.new.cluster).candidates if one.name != name]


async def _witness(step: Step[Any, Any], own: Member, advice: str) -> Member:
    others = _others(step, own.name)
    async for _ in attempts(_PATIENCE):
        # The others first: a machine that missed a restore may have a quorum of its own.
        if witness := await quorum.first_healthy(others) or await quorum.first_healthy([own]):
            return witness
    cause = "it has been in etcd, and no member has a quorum to say that it is not needed"
    raise NodeError(own.name, "remove etcd", cause, f"see 'kubewright status', or {advice}")


async def refuse_if_voter(step: Step[Any, Any], name: str, data_dir: str, advice: str) -> None:
    own = Member(step.host(name), LOOPBACK, data_dir)
    if await own.has_data():
        rows = await (await _witness(step, own, advice)).members()
        if any(row.name == name and not row.learner for row in rows):
            raise NodeError(name, "remove etcd", _VOTES, advice)


async def leave_etcd(step: Step[Any, Any], name: str) -> None:
    """For a host that the config no longer lists. It is still a member if the run that added it was killed."""
    own = Member(step.host(name), LOOPBACK, "")
    # Its files are staged before it is added.
    if not (await observe(own.host, "etcd", HostState())).own_paths:
        return
    if not await own.host.run("look for etcd's data", sh.etcd.may_vote()) and not await _is_listed(step, name):
        return
    async with step.session.gate.passing(name, Role.MASTER):
        witness = await _witness(step, own, _REFRESH)
        rows = await witness.members()
        for row in _rows_of(name, rows):
            if not row.learner:
                if obstacle := await _obstacle(step, witness, row, rows):
                    raise NodeError(name, "remove etcd", f"{_VOTES}, and {obstacle}", _REFRESH)
                await quorum.hand_over(own, [witness])
            await quorum.remove([witness], row, step.limit("unit"), step.call.say)


def _rows_of(name: str, rows: list[Listed]) -> list[Listed]:
    """A learner has no name until it has started, and only a run that was cut off leaves one behind."""
    return [row for row in rows if row.name == name or (row.learner and not row.name)]


async def _is_listed(step: Step[Any, Any], name: str) -> bool:
    """Asks once. No quorum needs a host without data, and a refresh finds a row that it has left."""
    with suppress(NodeError):
        if witness := await quorum.first_healthy(_others(step, name)):
            return bool(_rows_of(name, await witness.members()))
    return False


async def _obstacle(step: Step[Any, Any], witness: Member, row: Listed, rows: list[Listed]) -> str | None:
    """Why a voter cannot simply be taken out."""
    roster = step.session.etcd_roster(step.new.cluster)
    staying = {one.name: one for one in rows if one is not row and not one.learner}
    if missing := [one.name for one in roster.expected if one.name not in staying]:
        return f"{', '.join(missing)} does not"
    answering = await etcd_health.answering(witness)
    if down := [name for name, one in staying.items() if quorum.client_of(one) not in answering]:
        return f"{', '.join(down)} is down"
    listed = [quorum.client_of(staying[one.name]) for one in roster.expected]
    # On a master that is a member, the loopback address stands for that member.
    local = [] if roster.others else [one.client for one in roster.expected]
    masters = roster.others or roster.expected
    master = await clients.first_dependent(masters, [quorum.client_of(row)], [*listed, *local])
    return master and f"{master}'s API server uses none of the config's members"


class EtcdHost(Kind[props.EtcdHost, status.Status]):
    """Stands between a host's claim and etcd, so that it is in state before the host can vote. A destroy skips it."""

    async def delete(self, step: Step[props.EtcdHost, status.Status]) -> None:
        name = step.new.node
        if is_abandoned(name):
            return
        advice = "list it under etcd again, and run 'pulumi up --refresh'. Remove it once that has succeeded"
        with offering_abandon(name, "remove"):
            claim = await step.any_host(name).run("remove", sh.claim.show_claim())
            # The reset leaves any other host alone.
            if not {f"cluster={step.new.cluster}", f"node={name}"} <= {*claim.splitlines()}:
                return
            if step.session.is_up:
                await leave_etcd(step, name)
            else:
                # With `--target`, the config may still list it, and nothing has compared the state with the cluster.
                await refuse_if_voter(step, name, step.new.data_dir, advice)
