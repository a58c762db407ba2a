"""A cluster's ownership of a host. Creating it changes next to nothing; deleting it is the reset."""

import contextlib
from pathlib import Path
from typing import Any

from kubewright.model.errors import InputError, NodeError
from kubewright.model.host.checks import ownership
from kubewright.model.host.drift import Drift, Found
from kubewright.model.host.packages import PACKAGES
from kubewright.model.state import props, status
from kubewright.providers import decisions
from kubewright.providers.resources.unrecorded import leave_cluster
from kubewright.providers.runtime.kind import ClaimStep, Kind
from kubewright.providers.runtime.session import is_abandoned, offering_abandon
from kubewright.remote.host import Host, sh
from kubewright.remote.host.packages import ensure_packages, missing_packages
from kubewright.remote.host.reset import reset
from kubewright.remote.host.survey import gather_facts


def moved_to_blank(node: str, old: str, new: str) -> NodeError:
    advice = "put the old host back. To move a node, remove it, run 'pulumi up', then add it with the new host"
    return NodeError(node, "change host", f"{new} is a blank machine, and this node is installed on {old}", advice)


class Claim(Kind[props.Claim, status.Claim]):
    # State must go on pointing at the machine that holds the node, or a later delete would miss it.
    records_failure = False

    def check(self, olds: dict[str, Any], news: dict[str, Any]) -> dict[str, Any]:
        """Pulumi deletes last, so a node would lose its kubelet before it was drained."""
        was, now = olds.get("etcdOnly", False), news.get("etcdOnly", False)
        if olds and isinstance(now, bool) and was != now:
            name = olds["node"]
            change = "a host of etcd cannot become a node" if was else "a node cannot become a host of etcd"
            raise InputError(
                f"{name}: {change} in one step\n"
                f"  Next: put {name} back. To wipe it and use it anew, remove it, run 'pulumi up', then add it"
            )
        return news

    async def apply(self, step: ClaimStep) -> None:
        await self._claim(step)
        try:
            if decisions.sets_up(step.old, step.new, step.status):
                await _set_up(step)
        except NodeError:
            # State will not know of a new claim, so taking the node out of the config would leave the host claimed.
            if step.old is None:
                await give_up(step.host(step.new.node), step.new.cluster)
            raise
        if expected := step.session.expected.pop(step.new.node, None):
            step.session.distributor.send_ahead(step.host(step.new.node), *expected)

    async def _claim(self, step: ClaimStep) -> None:
        new, old = step.new, step.old
        if old and old.ssh_target == new.ssh_target and not old.drift:
            return
        host = step.any_host(new.node)
        facts = await gather_facts(host, [])
        for problem in ownership(new.node, facts, new.cluster):
            raise NodeError(new.node, "claim the host", problem.cause, problem.fix)
        if old and not facts.claim and not decisions.claims_anew(old):
            raise moved_to_blank(new.node, old.ssh_target, new.ssh_target)
        call = sh.claim.claim(new.cluster, new.cluster_name, new.node, step.id)
        held = (await host.run("claim the host", call)).strip()
        if old is None:
            step.id = held
        elif held != step.id:
            cause = "the host holds this node under another claim, so this state is out of date"
            raise NodeError(new.node, "claim the host", cause, "use the stack's latest state")

    async def read(self, step: ClaimStep) -> dict[str, Any]:
        return {"drift": await _blankness(step) or await _setup_drift(step)}

    async def glance(self, step: ClaimStep) -> list[Drift]:
        return await _blankness(step) or [Drift(Found.NOT_COMPARED)]

    async def delete(self, step: ClaimStep) -> None:
        node, ssh_target = step.new.node, step.new.ssh_target
        if is_abandoned(node):
            step.call.warn(f"{node} was abandoned: {ssh_target} was not wiped, and still holds its keys and data")
            return
        with offering_abandon(node, "reset"):
            await leave_cluster(step)
            step.call.say(f"{node}: resetting the host")
            is_reset = await reset(step.any_host(node), step.new.cluster, step.id)
        if not is_reset:
            step.call.warn(f"{node}: {ssh_target} now belongs to another cluster or node, and was left alone")


async def _set_up(step: ClaimStep) -> None:
    """What a host needs before anything is installed on it: OS packages, and a way through its firewall."""
    host, setup = step.host(step.new.node), step.new.setup
    step.call.say(f"{host.name}: installing packages and opening ports")
    packages = [PACKAGES[command] for command in setup.commands]
    await ensure_packages(host, packages, Path(step.session.settings.assets), step.new.proxy)
    for program in setup.reset_commands:
        try:
            await ensure_packages(host, [PACKAGES[program]], Path(step.session.settings.assets), step.new.proxy)
        except NodeError as error:
            step.call.warn(f"{host.name}: {error.cause}. Only a reset needs it, to remove all of the pod network")
    call = sh.firewall.set_firewall(setup.firewall, *setup.firewall_rules)
    if await host.run("set up the firewall", call, timeout=600):
        step.status.firewall = True


async def give_up(host: Host, cluster: str) -> None:
    """Lets go of a host on which nothing has been built. One that does not answer keeps its claim."""
    with contextlib.suppress(NodeError):
        await host.run("reset the firewall", sh.firewall.release_firewall(cluster))
        await host.run("drop the claim", sh.claim.unclaim(cluster))


async def _blankness(step: ClaimStep) -> list[Drift]:
    if not await step.any_host(step.new.node).run("read the claim", sh.claim.show_claim()):
        return [Drift(Found.BLANK_HOST)]
    await step.host(step.new.node).run("read the claim")
    return []


async def _setup_drift(step: ClaimStep) -> list[Drift]:
    host, setup = step.host(step.new.node), step.new.setup
    _, names = await missing_packages(host, [PACKAGES[command] for command in setup.commands])
    call = sh.firewall.firewall_drift(setup.firewall, *setup.firewall_rules)
    firewalls = (await host.run("read the firewall", call)).split()
    missing = [Drift(Found.PACKAGE_MISSING, name) for name in names]
    return missing + [Drift(Found.FIREWALL_CHANGED, name) for name in firewalls]
