"""The way from the provider to the simulated hosts, and what goes wrong on it."""

import asyncio
from dataclasses import dataclass
from functools import cache

from kubewright.config.schema.ssh import Connection
from kubewright.model.errors import NodeError, Unreachable
from kubewright.remote.host import Host
from kubewright.remote.streams import Result
from support.simulation.machine import NotYet

OF_A_STEP = ("kill", "failed step", "lost reply", "repeated step")
OF_A_HOST = ("host down", "partition", "no SSH")
_FAILED = Result(1, "", "Error: injected")


class Killed(BaseException):
    """The run is over: nothing reaches a host any more, and nothing is recorded."""


@dataclass(frozen=True)
class Fault:
    kind: str
    at: object
    """The number of the run's script at which it strikes, or a test of the site. With 0, it precedes the run."""
    host: str = ""
    lasts: int | None = None
    """For how many scripts. With None, until the operator mends it."""


class Network:
    """For one run."""

    def __init__(self, site, faults, random, say):
        self.site, self._random, self._say = site, random, say
        self.steps, self.is_killed, self.struck, self.warnings = 0, False, [], []
        self._faults, self._ends = [fault for fault in faults if fault.at], {}
        for fault in faults:
            if not fault.at:
                self._strike(fault, "before the run")
        site.surprised = False

    def host(self, login, cluster):
        return _Host(self, *_parsed(login), cluster)

    def _strike(self, fault, when):
        self.struck.append(fault.kind)
        self._say(f"! {fault.kind}{fault.host and ': '}{fault.host}, {when}")
        if fault.kind == "host down":
            self.site.power_off(fault.host)
        elif fault.host:
            (self.site.partitioned if fault.kind == "partition" else self.site.without_ssh).add(fault.host)
            self.site.settle()
        self.site.surprised |= fault.kind in ("host down", "partition")
        if fault.lasts:
            self._ends[self.steps + fault.lasts] = fault.host

    async def run(self, host, step, calls, stdin):
        # Hosts answer in any order.
        if self._random() < 0.1:
            await asyncio.sleep(0)
        if self.is_killed or self.site.violation:
            raise Killed
        self.steps += 1
        if back := self._ends.pop(self.steps, None):
            self._say(f"! {back} is back")
            mend(self.site, back)
        for fault in self._faults:
            if fault.at == self.steps or (callable(fault.at) and fault.at(self.site)):
                break
        else:
            return await self._script(host, step, calls, stdin)
        self._faults.remove(fault)
        self._strike(fault, f"at '{step}' on {host.name}")
        if fault.kind == "kill":
            self.is_killed = True
            raise Killed
        if fault.kind == "failed step":
            await self._script(host, step, calls[: int(self._random() * len(calls))], stdin)
            return _FAILED
        result = await self._script(host, step, calls, stdin)
        if fault.kind == "lost reply":
            if self._random() < 0.5:
                return _FAILED
            raise Unreachable(host.name, step, "the connection was lost", "look")
        # As after a connection that was cut and came back.
        return await self._script(host, step, calls, stdin) if fault.kind == "repeated step" else result

    async def _script(self, host, step, calls, stdin):
        site, name = self.site, host.name
        machine, output, waits = site.machines[name], "", 2
        while True:
            if name in site.gone or name in site.without_ssh or host.address not in machine.addresses:
                raise Unreachable(name, step, "no route", "look")
            if host.cluster:
                machine.own(host.cluster, name)
            try:
                while calls:
                    if isinstance(answer := machine.call(calls[0], stdin), Result):
                        return answer
                    output, calls = output + (answer or ""), calls[1:]
                    if machine.is_starting:
                        await asyncio.sleep(1)
                        machine.finish_starting()
                return Result(0, output, "")
            except NotYet as unit:
                if not waits:
                    raise NodeError(name, step, f"{unit} is not healthy", "look") from None
            waits -= 1
            await asyncio.sleep(1)
            if self.is_killed:
                raise Killed


def mend(site, name):
    site.partitioned.discard(name)
    site.without_ssh.discard(name)
    site.power_on(name)
    site.settle()


@cache
def _parsed(login):
    connection = Connection.load(login)
    return connection.node, connection.host


class _Host(Host):
    def __init__(self, network, name, address, cluster):
        self._network, self.name, self.address, self.cluster = network, name, address, cluster

    def attempt(self, step, *calls, stdin=b"", **_):
        return self._network.run(self, step, calls, stdin)
