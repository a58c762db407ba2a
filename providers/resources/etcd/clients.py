"""Keeps each API server with a member of etcd while others leave. The control plane learns of that only afterwards."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from kubewright.model.errors import Unreachable
from kubewright.providers import decisions
from kubewright.providers.runtime.kind import Step
from kubewright.remote import etcd_clients
from kubewright.remote.etcd import Member
from kubewright.remote.together import gather


async def has_served(masters: Sequence[Member]) -> bool:
    """For a state that was made anew. No master gets an API server before etcd is founded."""
    return any(await gather(map(etcd_clients.members_used, masters)))


async def first_dependent(masters: Sequence[Member], leaving: Collection[str], staying: Collection[str]) -> str | None:
    """A master that answers, and whose API server uses only members that leave. Members are given by their URLs."""
    for master in masters if leaving else ():
        with suppress(Unreachable):
            if decisions.loses_etcd(await etcd_clients.members_used(master), leaving, staying):
                return master.name
    return None


async def keep_served(
    step: Step[Any, Any],
    masters: Sequence[Member],
    leaving: Collection[str],
    staying: list[Member],
    must_answer: Collection[str],
) -> None:
    """Points each API server that uses only the `leaving` URLs at the members that stay."""
    for master in masters if leaving else ():
        try:
            used = await etcd_clients.members_used(master)
        except Unreachable as error:
            if master.name in must_answer:
                raise
            step.call.warn(f"{master.name} was not told of etcd's new members: {error.cause}")
            continue
        if decisions.loses_etcd(used, leaving, [member.client for member in staying]):
            step.call.say(f"{master.name}: pointing its API server at the new members")
            await etcd_clients.repoint(master, staying, step.limit("unit"))
