"""Brings etcd's members to the wanted ones, one change at a time, judging each by what the members say.

A new cluster is founded with one member and grown like any other, so there is one way to join.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from kubewright.model.errors import KubewrightError, NodeError, Unreachable
from kubewright.model.findings import disagreement
from kubewright.model.render.etcd import CLIENT_PORT
from kubewright.model.roles import Role
from kubewright.model.spec import url
from kubewright.model.versions.catalog import numbers
from kubewright.providers import decisions
from kubewright.providers.resources.etcd import clients
from kubewright.providers.resources.etcd.moving import LOSES_SNAPSHOT
from kubewright.providers.runtime.kind import EtcdStep
from kubewright.providers.runtime.session import is_abandoned
from kubewright.remote import etcd_health, etcd_repair, quorum
from kubewright.remote.etcd import Change, Listed, Member, quorum_answers
from kubewright.remote.host import BlankHost
from kubewright.remote.host.converge import Convergence
from kubewright.remote.together import gather

Stage = Callable[[EtcdStep], Awaitable[dict[str, Convergence]]]


def _stamped(label: str) -> str:
    return f"{label}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}"


class Rollout:
    def __init__(self, step: EtcdStep, departing: dict[str, dict[str, str]], stage: Stage) -> None:
        new = step.new
        self._step, self._stage = step, stage
        self._wanted = {name: Member(step.host(name), new.addresses[name], new.data_dir) for name in sorted(new.hosts)}
        self._departing = [
            Member(step.session.host(member["connection"], new.cluster), member["address"], new.data_dir)
            for name, member in sorted(departing.items())
            if not is_abandoned(name)
        ]
        self._masters = {name: Member(step.host(name), new.masters[name], new.data_dir) for name in sorted(new.masters)}
        """Where etcd has hosts of its own."""
        self._is_separate = bool(new.masters) or any(one.get("role") == Role.ETCD for one in departing.values())
        """Whether it has, or until now had, hosts of its own."""
        self._leaving = {url(member["address"], CLIENT_PORT) for member in departing.values()}
        self._staged: dict[str, Convergence] = {}
        self._moving: dict[str, str] = {}
        """The new peer URL of each member that still serves at an old one."""

    async def run(self) -> None:
        holders = await self._holders()
        if not holders and (self._step.status.founded or await clients.has_served(self._api_servers)):
            raise KubewrightError(
                f"etcd: no {self._noun} that answers holds the cluster's data, "
                "and going on would start an empty cluster\n"
                f"  Next: if etcd has moved to other hosts, list those. Otherwise {quorum.RESTORE_ADVICE}"
            )
        self._staged = await self._stage(self._step)
        if holders:
            await self._prepare_upgrade()
        else:
            holders = [await self._found()]
        self._step.status.founded = True
        # Also after a run that was cut off: with the permit still there, losing the data would found a new cluster.
        await gather(member.forbid() for member in holders)
        staged = dict(self._staged)
        holders = await self._revive(holders)
        await self._drop_dead(holders)
        voters = {member.name for member in holders}
        # A member that has moved, or is damaged, may have been started by now. It must join all the same.
        self._staged |= {name: one for name, one in staged.items() if name in self._moving or name not in voters}
        for name in decisions.etcd_order(self._staged.keys() - self._moving.keys(), voters):
            await (self._roll if name in voters else self._join)(self._wanted[name])
        for name in sorted(self._moving):
            await self._move(self._wanted[name])
        await self._drop_departing()
        await etcd_repair.lift_alarms(list(self._wanted.values()), self._step.call.say)

    async def restore(self, snapshot: Path, *, force: bool) -> None:
        """One member starts from the snapshot, and the others join it. Every member's old data is kept."""
        await self._holders()
        if not force and (healthy := await self._healthy()):
            raise quorum_answers(healthy[0].name)
        await gather(map(self._require_reachable, self._other_masters))
        self._staged = await self._stage(self._step)
        everyone, (first, *others) = self._everyone, self._wanted.values()
        self._step.call.say(f"{first.name}: unpacking the snapshot")
        await first.unpack(snapshot)
        await gather(member.control_plane("stop") for member in [*everyone, *self._other_masters])
        label = _stamped("before-restore")
        await gather(member.set_aside(label) for member in everyone)
        await first.adopt_snapshot()
        await (await self._staged.pop(first.name).replan()).apply(reversible=False)
        self._step.status.founded = True
        await gather(member.control_plane("start") for member in [first, *self._masters.values()])
        for member in others:
            await self._join(member)
            await member.control_plane("start")
        await self._drop_departing()

    async def _require_reachable(self, master: Member) -> None:
        """Before a restore stops the others' API servers, which would stay down if it failed on this one."""
        try:
            await master.has_data()
        except Unreachable as error:
            advice = f"{error.advice}. If this master is gone for good, remove it from the config"
            raise NodeError(master.name, "reach the masters", error.cause, advice) from None

    @property
    def _everyone(self) -> list[Member]:
        return [*self._wanted.values(), *self._departing]

    @property
    def _other_masters(self) -> list[Member]:
        departing = {member.name for member in self._departing}
        return [master for name, master in self._masters.items() if name not in departing]

    @property
    def _api_servers(self) -> list[Member]:
        return list((self._masters or self._wanted).values())

    @property
    def _noun(self) -> str:
        return "host" if self._masters else "master"

    async def _find_stacked(self) -> None:
        """A master with data may be a member that state does not know of, after a move back that was killed."""

        async def look(master: Member) -> None:
            with suppress(Unreachable):
                if await master.has_data():
                    self._departing.append(master)
                    self._leaving.add(master.client)

        await gather(map(look, self._other_masters))
        self._departing.sort(key=lambda member: member.name)

    async def _holders(self) -> list[Member]:
        await self._find_stacked()

        async def holds(member: Member) -> bool:
            try:
                return await member.has_data()
            except NodeError as error:
                # Until a cluster is known to be founded, one that does not answer may hold the only copy.
                is_spare = self._step.status.founded or isinstance(error, BlankHost)
                if member in self._departing and member.name not in self._masters and is_spare:
                    self._departing.remove(member)
                    return False
                if not isinstance(error, Unreachable):
                    raise
                advice = f"{error.advice}. If this {self._noun} is gone for good, remove it from the config"
                raise NodeError(member.name, "reach etcd's members", error.cause, advice) from None

        everyone = self._everyone
        return [member for member, held in zip(everyone, await gather(map(holds, everyone)), strict=True) if held]

    async def _healthy(self) -> list[Member]:
        return await quorum.healthy(self._everyone)

    async def _quorum(self) -> list[Member]:
        return await quorum.await_quorum(self._everyone)

    def _keeps_its_format(self) -> bool:
        """A new minor version migrates the data as it starts, and the old one must not be run over that.

        Judged from the last run that ended well, since one that was cut off may have left an older binary behind.
        """
        wanted = self._step.new.versions["etcd"]
        return numbers(self._step.status.settled or wanted)[:2] == numbers(wanted)[:2]

    async def _prepare_upgrade(self) -> None:
        """Tries the flags and takes a snapshot, while everything still runs as it did."""
        new = self._step.new
        if not self._keeps_its_format():
            await gather(self._wanted[name].try_flags(new.extra_flags) for name in self._staged)
        if not decisions.takes_snapshot(self._step.status.saved or new.versions, new.versions):
            return
        if not (healthy := await self._healthy()):
            raise KubewrightError(
                "etcd: no member answers, so there can be no snapshot before the upgrade\n"
                "  Next: put the old versions back, repair the cluster with 'pulumi up --refresh', then upgrade"
            )
        # Preflight sees only one edit. The versions may have been raised after a move that failed.
        if self._is_separate and not any(member in healthy for member in self._wanted.values()):
            raise KubewrightError(LOSES_SNAPSHOT)
        self._step.call.say("taking a snapshot")
        await gather(member.save_on_host(new.snapshots) for member in healthy)
        self._step.status.saved = new.versions

    async def _found(self) -> Member:
        first = next(iter(self._wanted.values()))
        await first.permit("new", {first.name: first.peer})
        await self._staged.pop(first.name).apply(reversible=False)
        return first

    async def _revive(self, holders: list[Member]) -> list[Member]:
        """Start the members that are down, all before any is awaited. Returns those that vote with sound data."""
        failures: dict[Member, KubewrightError] = {}

        async def start(member: Member) -> None:
            try:
                await self._start(member)
            except KubewrightError as error:
                failures[member] = error

        healthy = await self._healthy()
        if not healthy:
            self._step.call.say("waiting for a quorum")
            await gather(map(start, holders))
            if failures and not await self._healthy():
                lost = (
                    "etcd has no quorum. If you took back a change of its members that was cut off, put that edit back."
                    f" If members are lost, {quorum.RESTORE_ADVICE}"
                )
                raise KubewrightError("\n".join([*map(str, failures.values()), lost]))
            healthy = await self._quorum()
        if len({status.cluster for status in await gather(member.status() for member in healthy)}) > 1:
            raise KubewrightError(
                f"etcd: the members belong to different etcd clusters\n  Next: {quorum.RESTORE_ADVICE}"
            )
        holders = await self._find_moved(holders, healthy)
        voters = {row.peer for row in await healthy[0].members() if not row.learner}
        holders = [member for member in holders if member.peer in voters]
        await gather(start(member) for member in holders if member not in healthy and member.name in self._staged)
        damaged = await self._drop_damaged(holders)
        if unexplained := [str(error) for member, error in failures.items() if member not in damaged]:
            raise KubewrightError("\n".join(unexplained))
        return [member for member in holders if member not in damaged]

    async def _drop_damaged(self, holders: list[Member]) -> list[Member]:
        """Takes those with bad data out, to join again. The others have a quorum, and so every confirmed write."""
        serving = await self._quorum()
        found = await etcd_health.diagnose(serving, [member for member in holders if member not in serving])
        # To remove one of them from the config is a way to say whose data is right.
        if found.disagreeing and set(found.disagreeing) <= self._wanted.keys():
            raise KubewrightError(str(disagreement(found.disagreeing)))
        damaged = [member for member in holders if member.name in found.damaged]
        sound = [member for member in serving if member not in damaged]
        if damaged and 2 * len(sound) <= sum(not row.learner for row in await serving[0].members()):
            raise KubewrightError(f"etcd: too few members have sound data\n  Next: {quorum.RESTORE_ADVICE}")
        for member in damaged:
            await quorum.hand_over(member, sound)
            for row in await sound[0].members():
                if row.peer == member.peer:
                    await self._remove(row)
            await member.set_aside(label := _stamped("damaged"))
            self._step.call.warn(f"{member.name}: {found.damaged[member.name].text}. It was moved to member.{label}")
            member.peer = self._moving.pop(member.name, member.peer)
        return damaged

    async def _start(self, member: Member, *, may_go_back: bool = True) -> None:
        if member.name in self._staged:
            if not (reversible := self._keeps_its_format()):
                self._step.status.running = {"etcd": self._step.new.versions["etcd"]}
            await self._staged.pop(member.name).apply(reversible=reversible and may_go_back)
        else:
            await member.start()

    async def _drop_dead(self, holders: list[Member]) -> None:
        """First, because etcd admits nobody while a member is down. This includes one that was reinstalled blank."""
        healthy = await self._quorum()
        alive = {member.peer for member in healthy} | {m.peer for m in holders if m.name in self._wanted}
        rows = await healthy[0].members()
        dead = [row for row in rows if row.peer not in alive]
        await self._relieve_strangers(dead, healthy)
        serving = {member.peer for member in healthy}
        if dead and sum(row.peer not in serving for row in rows) > 1:
            # One that we cannot log in to may be serving. The quorum may need it until those that are down are out.
            answering = await etcd_health.answering(healthy[0])
            serving |= {row.peer for row in rows if quorum.client_of(row) in answering}
        for row in sorted(dead, key=lambda row: row.peer in serving):
            rows.remove(row)
            down = [one.name for one in rows if not one.learner and one.peer not in serving]
            if row.peer in serving and 2 * len(down) >= sum(not one.learner for one in rows):
                raise quorum.would_cost(f"remove {row.name}", down, "run 'pulumi up' again")
            await self._remove(row)

    async def _relieve_strangers(self, rows: list[Listed], healthy: list[Member]) -> None:
        """The members of a change that was killed and taken back are unknown to state, and may be in use."""
        wanted = list(self._wanted.values())
        known = self._leaving | {member.client for member in wanted}
        strangers = {
            client: row.name
            for row in rows
            if (client := quorum.client_of(row)) not in known
            and row.name not in self._wanted
            and not is_abandoned(row.name)
        }
        if all(member in healthy for member in wanted):
            await clients.keep_served(self._step, self._api_servers, strangers, wanted, ())
        elif master := await clients.first_dependent(self._api_servers, strangers, known):
            names = ", ".join(sorted(strangers.values()))
            cause = f"its API server uses only {names}, which the config does not list: a move was cut off"
            advice = "put that edit back, and run 'pulumi up --refresh'. Undo it once that has succeeded"
            raise NodeError(master, "remove etcd's members", cause, advice)

    async def _roll(self, member: Member) -> None:
        convergence = self._staged[member.name]
        if convergence.disturbs:
            await self._await_all(f"restart {member.name}")
            await self._hand_over(member)
            if len(self._wanted) > 1:
                await member.yield_vip()
        await self._start(member)

    async def _await_all(self, purpose: str, but: Member | None = None) -> None:
        await quorum.await_all(self._everyone, purpose, self._step.call.say, "run 'pulumi up' again", but=but)

    async def _hand_over(self, member: Member) -> None:
        await quorum.hand_over(member, list(self._wanted.values()))

    async def _find_moved(self, holders: list[Member], healthy: list[Member]) -> list[Member]:
        """Finds the members that etcd lists at another address. Returns the holders but for those that are cut off.

        One that is cut off is dropped and joins again, as any dead member. One that still serves at its old address
        keeps that until its turn. An only member has nobody to join, so etcd is told its new address: last,
        since a refresh would not find that change alone. One that is departing keeps the address that etcd lists.
        """
        rows = await healthy[0].members()
        known = {member.name: member for member in [*healthy, *self._wanted.values()]}
        for row in rows:
            member = known.get(row.name)
            if member is None or member.peer == row.peer:
                continue
            if member in self._departing:
                member.peer = row.peer
            elif [one for one in rows if not one.learner] == [row]:
                # The old files may name an address that the host has lost.
                await self._start(member, may_go_back=False)
                peer = f"--peer-urls={member.peer}"
                await self._change(member, bool, "update", row.id, peer)
            elif member in healthy:
                self._moving[member.name], member.peer = member.peer, row.peer
            else:
                holders = [holder for holder in holders if holder is not member]
        return holders

    async def _move(self, member: Member) -> None:
        await self._await_all(f"move {member.name}")
        await self._hand_over(member)
        for row in await (await self._quorum())[0].members():
            if row.peer == member.peer:
                await self._remove_serving(member, row)
        member.peer = self._moving.pop(member.name)
        await self._join(member)

    async def _join(self, member: Member) -> None:
        self._step.call.say(f"{member.name}: joining as a learner")
        await member.stand_down()
        await self._change(member, bool, "add", member.name, "--learner", f"--peer-urls={member.peer}")
        rows = await (await self._quorum())[0].members()
        row = next(row for row in rows if row.peer == member.peer)
        try:
            await member.permit("existing", {(member.name if one is row else one.name): one.peer for one in rows})
            # A learner answers no health check, so its promotion is the check.
            convergence = await self._staged.pop(member.name).replan()
            await convergence.apply(reversible=False, before_check=lambda: self._promote(member, row))
            await member.forbid()
        except KubewrightError as error:
            if not await self._undo_join(member):
                raise
            raise KubewrightError(f"{error}\n{member.name} never got a vote, and is out of etcd again") from None

    async def _promote(self, member: Member, row: Listed) -> None:
        self._step.call.say(f"{member.name}: waiting for it to catch up")
        await self._change(member, lambda listed: bool(listed and not listed.learner), "promote", row.id)

    async def _undo_join(self, member: Member) -> bool:
        del self._wanted[member.name]
        for row in await (await self._quorum())[0].members():
            if row.peer == member.peer:
                if not row.learner:
                    return False
                await self._remove(row)
        try:
            await member.stand_down()
        except Unreachable:
            self._step.call.warn(f"{member.name}: etcd could not be stopped there; the next 'pulumi up' does that")
        return True

    async def _drop_departing(self) -> None:
        members = [member.name for member in self._everyone]
        await clients.keep_served(self._step, self._api_servers, self._leaving, list(self._wanted.values()), members)
        for member in list(self._departing):
            if member.name not in self._masters:
                await member.use_members(list(self._wanted.values()))
            for row in await (await self._quorum())[0].members():
                if row.peer == member.peer:
                    await self._await_all(f"remove {member.name}")
                    await self._hand_over(member)
                    self._departing.remove(member)
                    await self._remove_serving(member, row)
            await member.stand_down()

    async def _remove_serving(self, member: Member, row: Listed) -> None:
        await self._remove(row, lambda: self._await_all(f"remove {member.name}", but=member))

    async def _remove(self, row: Listed, gate: quorum.Gate | None = None) -> None:
        await quorum.remove(self._everyone, row, self._step.limit("unit"), self._step.call.say, gate)

    async def _change(
        self, member: Member, is_done: Callable[[Listed | None], bool], verb: Change, *arguments: str
    ) -> None:
        change = quorum.MemberChange(member.name, member.peer, verb, arguments, is_done)
        await change.make(self._everyone, self._step.limit("unit"), self._step.call.say)
