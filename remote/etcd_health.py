"""What can be wrong with etcd while it has a quorum: alarms, a full database, and a member with bad data."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from kubewright.model.errors import KubewrightError, NodeError
from kubewright.model.health import Alarm, Damage
from kubewright.model.render.etcd import ETCDCTL
from kubewright.remote.etcd import Member
from kubewright.remote.host import sh
from kubewright.remote.host.call import command
from kubewright.remote.together import gather

_ALARMS = {1: Alarm.NOSPACE, 2: Alarm.CORRUPT}
_DEFAULT_QUOTA = 2 * 2**30
_FULL = 0.95
"""Of the quota. Above this, an alarm that is lifted would be back at once."""

# etcd exits with the same status whatever stops it, so only its log tells bad data from a bad flag or a taken port.
_SIGNS = {
    r"tocommit\([0-9]+\) is out of range": Damage.OLD,
    "found data inconsistency with peers": Damage.DIFFERENT,
    "(wal|walpb|snap): crc mismatch|max entry size limit exceeded|state.commit [0-9]+ is out of range": Damage.CORRUPT,
    "wal: (file not found|snapshot (not found|mismatch)|slice bounds|conflicting metadata)": Damage.CORRUPT,
    "failed to find database snapshot file": Damage.CORRUPT,
    "failed to open database.*(invalid database|checksum error|file size too small)": Damage.CORRUPT,
    "^panic: (freepages: |assertion failed: Page|invalid (page type|freelist)|page [0-9]+ already)": Damage.CORRUPT,
    "ignored by remote peer due to cluster ID mismatch": Damage.FOREIGN,
}


@dataclass(frozen=True)
class Space:
    """In bytes."""

    size: int
    in_use: int
    quota: int | None
    free_on_disk: int

    @property
    def is_full(self) -> bool:
        return self.quota is not None and self.size >= self.quota * _FULL


@dataclass(frozen=True)
class Diagnosis:
    damaged: dict[str, Damage] = field(default_factory=dict)
    disagreeing: list[str] = field(default_factory=list)
    """Members that serve different data, where no majority says whose is right."""
    verified: bool = False
    """The data of the members that serve could be compared."""


async def etcdctl(member: Member, step: str, *arguments: str, seconds: int = 5) -> str:
    call = command(*ETCDCTL, f"--command-timeout={seconds}s", *arguments)
    return await member.host.run(step, call, timeout=seconds + 100)


async def _ask(member: Member, *arguments: str, seconds: int = 5) -> Any:
    return json.loads(await etcdctl(member, "ask etcd", *arguments, "--write-out=json", seconds=seconds))


async def answering(member: Member) -> set[str]:
    """The client URLs of the members that serve, as this one's host finds them. It needs no login to the others."""
    call = command(*ETCDCTL, "--command-timeout=5s", "endpoint", "health", "--cluster", "--write-out=json")
    # It exits 1 if any is unhealthy.
    said = await member.host.attempt("ask etcd", call)
    return {row["endpoint"] for row in json.loads(said.stdout or "[]") if row["health"]}


async def alarms(member: Member) -> list[Alarm]:
    """The whole cluster's."""
    raised = {row.get("alarm") for row in (await _ask(member, "alarm", "list")).get("alarms") or []}
    return [alarm for number, alarm in _ALARMS.items() if number in raised]


async def disarm(member: Member) -> None:
    """Lifts every alarm, of either kind."""
    await etcdctl(member, "lift etcd's alarm", "alarm", "disarm", seconds=30)


async def space(member: Member) -> Space:
    status = (await _ask(member, "endpoint", "status"))[0]["Status"]
    said = await member.host.run("ask etcd", sh.health.show_etcd_room(member.data_dir))
    room = {name: value for name, _, value in (line.partition(" ") for line in said.splitlines())}
    quota = 0
    with suppress(ValueError):
        quota = int(room.get("quota", "0"), 0)
    limit = None if quota < 0 else quota or _DEFAULT_QUOTA
    return Space(status["dbSize"], status["dbSizeInUse"], limit, int(room["free"]))


async def checksum(member: Member, revision: int = 0) -> tuple[int, int]:
    """The revision to which it has compacted, and the hash of its keys' history from there. It reads all its data."""
    answer = (await _ask(member, "endpoint", "hashkv", f"--rev={revision}", seconds=120))[0]["HashKV"]
    return answer.get("compact_revision", 0), answer.get("hash", 0)


async def logged_damage(member: Member) -> Damage | None:
    """Of a member that does not serve."""
    found = await member.host.run("read etcd's log", sh.health.find_in_etcd_log(*_SIGNS))
    return _SIGNS.get(found.strip())


async def diagnose(serving: Sequence[Member], down: Sequence[Member]) -> Diagnosis:
    damaged: dict[str, Damage] = {}
    for member in down:
        with suppress(NodeError):
            if damage := await logged_damage(member):
                damaged[member.name] = damage
    if not serving:
        # These two say only that members disagree. It takes a quorum to say who is wrong.
        relative = (Damage.DIFFERENT, Damage.FOREIGN)
        return Diagnosis({name: damage for name, damage in damaged.items() if damage not in relative})
    if len(serving) == 1:
        return Diagnosis(damaged, verified=True)
    # A member fails its check at start-up if any other differs, so that counts only once the others agree.
    sure: dict[str, Damage] = {name: damage for name, damage in damaged.items() if damage is not Damage.DIFFERENT}
    if (hashes := await _hashes(serving)) is None:
        return Diagnosis(sure)
    usual, count = Counter(hashes.values()).most_common(1)[0]
    if count < len(hashes) and 2 * count <= sum(not row.learner for row in await serving[0].members()):
        return Diagnosis(sure, sorted(hashes), verified=True)
    different = {name: Damage.DIFFERENT for name, found in hashes.items() if found != usual}
    return Diagnosis((sure if different else damaged) | different, verified=True)


async def _hashes(members: Sequence[Member]) -> dict[str, int] | None:
    """None if they cannot be compared: a compaction came between each time, or the members' versions differ."""
    for _ in range(3):
        with suppress(KubewrightError):
            statuses = await gather(member.status() for member in members)
            if len({status.version for status in statuses}) > 1:
                return None
            revision = min(status.revision for status in statuses)
            answers = await gather(checksum(member, revision) for member in members)
            if len({compacted for compacted, _ in answers}) == 1:
                return {member.name: digest for member, (_, digest) in zip(members, answers, strict=True)}
    return None
