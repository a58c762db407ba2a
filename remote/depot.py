"""Decides how each program and image archive reaches each host: it is uploaded once, and then spreads between hosts."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from kubewright.model.errors import KubewrightError
from kubewright.remote import transfer
from kubewright.remote.host import Host
from kubewright.remote.ssh import Format
from kubewright.remote.together import gather

_SEEDS = 2
"""Uploads at once of what will spread. So few that the first master, which asks first, has the uplink to itself."""
_DIRECT = 8
"""Uploads at once to hosts that take nothing from their peers. So many that a slow one holds up no other."""
_PER_HOST = 2
"""Transfers to a host, so that one is unpacked while the other travels; and copies from it."""


@dataclass(eq=False)
class _Place:
    host: Host
    address: str = ""
    shut: bool = False
    """Its peers do not get through to it."""
    got: set[str] = field(default_factory=set)
    coming: set[str] = field(default_factory=set)
    offers: set[str] = field(default_factory=set)
    """What it is thought to have. A receiver checks, so a wrong guess costs only time."""
    listening: bool = False
    sending: int = 0
    _format: Format | None = None
    _asking: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def best_format(self) -> Format:
        """Every host has gzip. zstd expands five times as fast."""
        async with self._asking:
            if not self._format:
                found = await self.host.attempt("look for zstd", [("have", "zstd")])
                self._format = "gzip" if found.status else "zstd"
        return self._format


class Depot:
    """One for a run. Use it from one event loop."""

    def __init__(self, locate: Callable[[str], transfer.Source], file_server: str, *, spread: bool) -> None:
        self._locate, self._file_server, self._spread = locate, file_server, spread and not file_server
        self._places: dict[str, _Place] = {}
        self._sources: dict[str, transfer.Source] = {}
        self._uploads = Counter[bool]()
        self._change = asyncio.Event()
        self._background: set[asyncio.Task[None]] = set()

    def offer(self, host: Host, digests: Iterable[str]) -> None:
        """The host has these installed, or should have."""
        self._place(host).offers.update(digests)

    def send_ahead(self, host: Host, address: str, digests: Sequence[str]) -> None:
        """`bring`, in the background. Whatever goes wrong is met again, and reported, by the step that needs them."""

        async def quietly() -> None:
            with suppress(KubewrightError):
                await self.bring(host, address, digests)

        self._background.add(asyncio.create_task(quietly()))

    async def bring(self, host: Host, address: str, digests: Sequence[str], inbox: Iterable[str] = ()) -> None:
        """Returns once all are in the host's inbox. `inbox` is what was seen there."""
        place = self._place(host)
        place.address = address
        self._arrived(place, {*inbox} & {*digests})
        self._sources |= {one: self._locate(one) for one in digests if one not in self._sources}
        await gather(self._work(place, digests) for _ in range(_PER_HOST))

    def _place(self, host: Host) -> _Place:
        return self._places.setdefault(host.name, _Place(host))

    async def _work(self, place: _Place, digests: Sequence[str]) -> None:
        while missing := [one for one in digests if one not in place.got]:
            await (self._next(place, [one for one in missing if one not in place.coming]) or self._change.wait())

    def _next(self, place: _Place, missing: list[str]) -> Awaitable[None] | None:
        if spreads := bool(self._spread and place.address and not place.shut):
            wanted = set(missing)
            peers = [
                (peer, held) for peer in self._places.values() if peer is not place and (held := peer.offers & wanted)
            ]
            if not place.listening and (free := [pair for pair in peers if pair[0].sending < _PER_HOST]):
                peer, held = max(free, key=lambda pair: (len(pair[1]), -pair[0].sending))
                return self._copy(peer, place, held)
            elsewhere = set[str]().union(*(held for _, held in peers), *(one.coming for one in self._places.values()))
            missing = [one for one in missing if one not in elsewhere]
        busy = {self._sources[one].sha256 for one in place.coming}
        missing = [one for one in missing if self._sources[one].sha256 not in busy]
        if missing and (self._file_server or self._uploads[spreads] < (_SEEDS if spreads else _DIRECT)):
            asset = self._sources[missing[0]].sha256
            return self._fetch(place, {one for one in missing if self._sources[one].sha256 == asset}, spreads)
        return None

    async def _fetch(self, place: _Place, digests: set[str], spreads: bool) -> None:
        self._uploads[spreads] += 1
        place.coming |= digests
        try:
            await transfer.fetch(place.host, self._wanted(digests), self._file_server, place.best_format)
            self._arrived(place, digests)
        finally:
            self._uploads[spreads] -= 1
            self._end(place, digests)

    async def _copy(self, peer: _Place, place: _Place, digests: set[str]) -> None:
        """Each try brings a file, rules out a source or shuts a way in, so the worst case ends in an upload."""
        peer.sending, place.listening = peer.sending + 1, True
        place.coming |= digests
        try:
            arrived = await transfer.copy(peer.host, place.host, place.address, self._wanted(digests))
            self._arrived(place, arrived)
            peer.offers -= digests - arrived
        except transfer.NoWayIn:
            place.shut = True
        finally:
            peer.sending, place.listening = peer.sending - 1, False
            self._end(place, digests)

    def _wanted(self, digests: set[str]) -> transfer.Wanted:
        return {one: self._sources[one] for one in sorted(digests)}

    def _arrived(self, place: _Place, digests: set[str]) -> None:
        place.got |= digests
        place.offers |= digests

    def _end(self, place: _Place, digests: set[str]) -> None:
        place.coming -= digests
        self._change.set()
        self._change = asyncio.Event()
