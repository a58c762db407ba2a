"""What needs etcd's quorum: the gate before a member is restarted, removed or rebooted, and a change of members."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from kubewright.model.errors import KubewrightError, NodeError
from kubewright.model.render.etcd import CLIENT_PORT
from kubewright.model.spec import url
from kubewright.remote.etcd import Change, Listed, Member
from kubewright.remote.together import attempts, gather

Gate = Callable[[], Awaitable[None]]
RESTORE_ADVICE = "bring the missing members back, or run 'kubewright restore FILE' with a backup"


async def healthy(members: Sequence[Member]) -> list[Member]:
    answers = await gather(member.is_healthy() for member in members)
    return [member for member, answer in zip(members, answers, strict=True) if answer]


async def first_healthy(members: Sequence[Member]) -> Member | None:
    """Whichever answers first, so that a dead host holds nothing up."""

    async def ask(member: Member) -> Member | None:
        with suppress(NodeError):
            return member if await member.is_healthy() else None
        return None

    for answer in asyncio.as_completed([ask(member) for member in members]):
        if found := await answer:
            return found
    return None


async def any_healthy(members: Sequence[Member], patience: int = 30) -> Member:
    async for _ in attempts(patience):
        if found := await first_healthy(members):
            return found
    raise KubewrightError("etcd: no member answers with a quorum\n  Next: see 'kubewright status'")


async def await_quorum(members: Sequence[Member]) -> list[Member]:
    """Returns those that are healthy, which is at least one."""
    async for _ in attempts(30):
        if found := await healthy(members):
            return found
    raise KubewrightError(f"etcd: too few members are up to form a quorum\n  Next: {RESTORE_ADVICE}")


async def await_all(
    members: Sequence[Member], purpose: str, say: Callable[[str], None], again: str, *, but: Member | None = None
) -> None:
    """Until every member that etcd lists is healthy. `but` is one that is about to stop, and may be down already."""
    async for _ in attempts(60):
        found = await await_quorum(members)
        peers = {member.peer for member in [*found, but] if member}
        down = [row.name or row.peer for row in await found[0].members() if row.peer not in peers]
        if not down:
            return
        say(f"waiting for {', '.join(down)} to be healthy")
    raise would_cost(purpose, down, again)


def would_cost(purpose: str, down: Sequence[str], again: str) -> KubewrightError:
    return KubewrightError(
        f"etcd: to {purpose} could cost the quorum while {', '.join(down)} is down\n"
        f"  Next: repair that member or remove it from the config, then {again}"
    )


async def hand_over(member: Member, staying: Sequence[Member]) -> None:
    """An election would stall writes for a second or two. Handing over is a courtesy, so it may fail."""
    found = await healthy(list(dict.fromkeys([*staying, member])))
    others = [other for other in found if other is not member]
    if others and member in found and (await member.status()).leader:
        await member.hand_over((await others[0].status()).id)


def client_of(row: Listed) -> str:
    return url(urlsplit(row.peer).hostname or "", CLIENT_PORT)


@dataclass(frozen=True)
class MemberChange:
    name: str
    peer: str
    verb: Change
    arguments: Sequence[str]
    is_done: Callable[[Listed | None], bool]
    """Of the row that has this peer URL."""
    gate: Gate | None = None
    """What allowed it. A try may fail because a member has just gone down, so this is passed again before the next."""

    async def make(self, members: Sequence[Member], limit: int, say: Callable[[str], None]) -> None:
        """etcd refuses a change for some seconds after the last one, and while a learner is behind.

        It may also have made one that it did not confirm, so the list of members decides. The first healthy one of
        `members` is asked, so one that is to leave belongs at the end.
        """
        async for _ in attempts(limit):
            asked = (await await_quorum(members))[0]
            if (said := await asked.change(self.verb, *self.arguments)) is None:
                return
            with suppress(NodeError):
                if self.is_done(next((row for row in await asked.members() if row.peer == self.peer), None)):
                    return
            say(f"{self.name}: waiting for etcd to {self.verb} it: {said}")
            if self.gate:
                await self.gate()
        advice = "check that the members reach each other on port 2380, and read 'journalctl -u etcd' on them"
        raise NodeError(self.name, f"etcd would not {self.verb} it", said or "no answer", advice)


async def remove(
    members: Sequence[Member], row: Listed, limit: int, say: Callable[[str], None], gate: Gate | None = None
) -> None:
    name = row.name or row.peer
    say(f"{name}: removing it from etcd")
    await MemberChange(name, row.peer, "remove", [row.id], lambda listed: listed is None, gate).make(
        members, limit, say
    )
