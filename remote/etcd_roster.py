"""Finds etcd's members. While etcd moves, and after a run that was killed, neither the config nor state can say."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from kubewright.remote import quorum
from kubewright.remote.etcd import Member


@dataclass(frozen=True)
class Roster:
    expected: Sequence[Member]
    others: Sequence[Member] = ()
    """The other hosts that may be members. Their addresses are not known."""

    @property
    def candidates(self) -> list[Member]:
        return [*self.expected, *self.others]

    async def witness(self, patience: int = 30) -> Member:
        """One that answers with a quorum."""
        return await quorum.any_healthy(self.candidates, patience)

    async def members(self, patience: int) -> list[Member]:
        """Those that etcd lists. It is asked only where there are `others`, and then it must answer."""
        if not self.others:
            return list(self.expected)
        rows = await (await self.witness(patience)).members()
        peers = {row.name: row.peer for row in rows}
        return [one for one in self.expected if one.name in peers] + [
            Member(one.host, urlsplit(peers[one.name]).hostname or "", one.data_dir)
            for one in self.others
            if one.name in peers
        ]
