"""Gets programs and image archives onto a host, by upload or from the user's file server."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol
from urllib.parse import quote

from kubewright.remote.host import Call, Host
from kubewright.remote.together import gather


class Source(Protocol):
    """The asset file that holds something."""

    @property
    def path(self) -> Path: ...
    @property
    def relative(self) -> str: ...
    @property
    def sha256(self) -> str: ...
    @property
    def size(self) -> int: ...
    @property
    def member(self) -> str | None: ...


@dataclass(frozen=True)
class Supply:
    locate: Callable[[str], Source]
    file_server: str = ""


async def transfer(host: Host, supply: Supply, programs: dict[str, str], archives: list[str]) -> None:
    """Stage `programs` (path to digest), and leave `archives` (digests) where the import finds them."""
    members: dict[str, dict[str, Source]] = defaultdict(dict)
    jobs: list[tuple[Source, str, list[str], list[Call]]] = []
    for path, sha256 in programs.items():
        source = supply.locate(sha256)
        if source.member is None:
            jobs.append((source, "fetch_program", [path], []))
        else:
            members[source.sha256][path] = source
    for sha256, wanted in members.items():
        after: list[Call] = [("unpack", sha256, *sorted({str(source.member) for source in wanted.values()}))]
        after += [("stage_member", source.member, path) for path, source in wanted.items()]
        jobs.append((next(iter(wanted.values())), "fetch_archive", [], after))
    jobs += [(supply.locate(sha256), "fetch_archive", [], []) for sha256 in set(archives)]

    # Two at a time: one unpacks while the other travels.
    slots = asyncio.Semaphore(2)

    async def send(source: Source, function: str, target: list[str], after: list[Call]) -> None:
        url = f"{supply.file_server.rstrip('/')}/{quote(source.relative)}" if supply.file_server else ""
        calls = [(function, source.sha256, source.size, url, *target), *after]
        step = f"{'download' if url else 'upload'} {source.relative}"
        async with slots:
            await host.run(step, calls, script="stage", stdin=b"" if url else source.path, timeout=3600 if url else 300)

    await gather(send(*job) for job in jobs)
