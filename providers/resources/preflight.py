"""Checks across all nodes. Every change to a host waits for them."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kubewright.bundle.folder import os_packages
from kubewright.model.errors import InputError, KubewrightError, NodeError
from kubewright.model.roles import Role
from kubewright.model.state import props, status
from kubewright.model.state.hosts import HostAssets
from kubewright.model.state.props import SECRET
from kubewright.model.versions.compatibility import illegal_steps, misfits
from kubewright.providers.resources import discovery, self_joined_guard
from kubewright.providers.resources.claim import give_up, moved_to_blank
from kubewright.providers.resources.etcd import moving
from kubewright.providers.runtime.kind import Kind, PreflightStep, known
from kubewright.providers.runtime.session import is_abandoned
from kubewright.remote.host import Host
from kubewright.remote.host.survey import Survey, running_versions
from kubewright.remote.together import gather

_FIXED_BECAUSE = {
    "join.endpoint": "each kubelet keeps the cluster that it joined",
    "network.cni": "running pods are wired to the old network, and would be cut off from new ones",
    "network.encapsulation": "nodes that have changed over could not reach the pods of those that have not",
    "network.podCidr": "every node and pod holds addresses from the old range",
    "network.serviceCidr": "every Service holds an address from the old range",
    "network.clusterDomain": "running pods search the old domain, and their tokens name it as their issuer",
    "cgroupDriver": "running pods would be lost to the kubelet",
    "api.port": "every node would lose the API at once",
    "dataDirs": "the data would stay behind in the old folder",
}


def refusals(olds: dict[str, Any], news: dict[str, Any]) -> Iterator[str]:
    """The edits that no live cluster survives, as far as state shows them."""
    secret = [path for values in (olds, news) for path in values.get("secretPaths", [])]

    def shown(value: str, property_: str) -> str:
        return SECRET if any(path.startswith(property_) for path in secret) else value

    for key, was in olds["fixed"].items() if known(news["fixed"]) else ():
        if (now := news["fixed"].get(key, was)) != was:
            reason = _FIXED_BECAUSE.get(key) or _FIXED_BECAUSE[key.partition(".")[0]]
            yield (
                f"{key} cannot change from {shown(was, 'fixed')} to {shown(now, 'fixed')} on a live cluster: {reason}\n"
                "  Next: put the old value back, or run 'pulumi destroy' and build the cluster anew"
            )
    holders = {node["place"]: name for name, node in olds["nodes"].items()}
    for name, node in news["nodes"].items():
        if known(node["place"]) and (holder := holders.get(node["place"], name)) != name and not is_abandoned(holder):
            yield (
                f"{name}: {shown(node['place'], 'nodes')} is node {holder}, "
                "and a node cannot be renamed or take another's host\n"
                f"  Next: {_way_back(name, holder, holders, news['nodes'])}"
            )


def _way_back(name: str, holder: str, holders: dict[str, str], nodes: dict[str, Any]) -> str:
    """For a node that is given the host of `holder`."""
    if holder in nodes and known(place := nodes[holder]["place"]) and holders.get(place) == name:
        return f"swap the 'host' values of {' and '.join(sorted((name, holder)))} back"
    harmless = f"give that host back to {holder}" if holder in nodes else f"keep the name {holder}"
    return f"{harmless}. To wipe it and install it as {name}, remove {holder}, run 'pulumi up', then add {name}"


def _plan_transfers(step: PreflightStep, survey: Survey) -> None:
    """Each blank host is sent its assets as soon as it is claimed, by the masters where they have them."""
    new, session = step.new, step.session
    for name, found in (survey.witnessed | survey.facts).items():
        node, host_assets = new.nodes[name], new.host_assets.get(found.architecture, HostAssets())
        if not found.claim:
            session.expected[name] = node.addresses[0], host_assets.of(node.role)
        elif name in survey.witnessed:
            programs = [one for one in host_assets.of(node.role) if one not in host_assets.images]
            session.distributor.offer(step.host(name), programs)


async def _release_unlisted(step: PreflightStep) -> None:
    """A run that was killed while claiming a host has no Claim in state, whose delete would let go of it."""
    logins = step.old.connections if step.old and not step.new.only else {}
    gone = [login for name, login in logins.items() if name not in step.new.nodes and not is_abandoned(name)]
    await gather(give_up(step.session.host(login, None), step.new.cluster) for login in gone)


class Preflight(Kind[props.Preflight, status.Status]):
    records_failure = False
    is_fenced = False

    def check(self, olds: dict[str, Any], news: dict[str, Any]) -> dict[str, Any]:
        refused = [*refusals(olds, news), *moving.refusals(olds, news)] if olds else []
        if known(news["requirements"]):
            versions = news["requirements"]["versions"]
            running = olds["requirements"]["versions"] if olds else None
            refused += [f"versions: {cause}\n  Next: {advice}" for cause, advice in misfits(versions, running)]
        if refused:
            raise InputError.listing(refused)
        return news

    async def apply(self, step: PreflightStep) -> None:
        new, old = step.new, step.old
        # A node that stays as it is need not answer, so that a dead one does not hold up work on the others.
        settled = old.nodes if old and old.requirements.asks_the_same(new.requirements) else {}
        names = [name for name, node in new.nodes.items() if settled.get(name) != node and new.only in ("", name)]
        step.call.say(f"checking {', '.join(names) if 0 < len(names) < 6 else f'{len(names)} hosts'}")
        hosts = [step.any_host(name) for name in names]
        witnesses = [name for name, node in new.nodes.items() if node.role is not Role.WORKER and name not in names]
        survey = Survey(new.nodes, new.requirements, new.cluster, Path(step.session.settings.assets))
        problems = await survey.run(hosts, [step.any_host(name) for name in witnesses])
        problems += survey.waiving(await moving.obstacles(step))
        facts, reports = survey.facts, []
        for one in problems:
            report = str(NodeError(one.node, one.check, one.cause, one.fix))
            if one.level == "error":
                reports.append(report)
            elif one.level == "warning":
                step.call.warn(report)
        for name, found in facts.items():
            was, now = old.nodes.get(name) if old else None, new.nodes[name]
            if was and was.ssh_target != now.ssh_target and not found.claim:
                reports.append(str(moved_to_blank(name, was.ssh_target, now.ssh_target)))
        if old and old.requirements.versions != new.requirements.versions:
            for host in (host for host in hosts if host.name in facts and facts[host.name].claim):
                for cause, advice in illegal_steps(await running_versions(host), new.requirements.versions):
                    reports.append(str(NodeError(host.name, "versions", cause, advice)))
        reports += await self_joined_guard.by_config(step)
        if new.external_cluster:
            ours = [host for host in hosts if host.name in facts and survey.may_use(host.name, facts[host.name])]
            with_curl = [host for host in ours if "curl" not in facts[host.name].missing_tools]
            reports += await discovery.obstacles(step, with_curl)
        if not step.session.settings.file_server:
            for architecture in sorted({found.architecture for found in facts.values()}):
                reports += step.session.assets.problems(new.requirements.assets.get(architecture, []))
        reports += os_packages.problems(survey.assets.expanduser(), survey.package_files())
        if reports:
            raise KubewrightError("\n".join(["no host was changed, because:", *dict.fromkeys(reports)]))
        await _release_unlisted(step)
        await self_joined_guard.announce_masters(step)
        _plan_transfers(step, survey)

    async def read(self, step: PreflightStep) -> dict[str, Any]:
        """Logs in only to pick up a host key that has been trusted anew. The claims report what is wrong."""

        async def log_in(host: Host) -> None:
            with contextlib.suppress(NodeError):
                await host.run("visit")

        await gather(map(log_in, self._hosts(step)))
        return {}

    async def delete(self, step: PreflightStep) -> None:
        """A run that was killed while claiming a host leaves a claim that no resource knows of."""
        await gather(give_up(host, step.new.cluster) for host in self._hosts(step))

    def _hosts(self, step: PreflightStep) -> list[Host]:
        names = [step.new.only] if step.new.only else step.new.connections
        return [step.any_host(name) for name in names if not is_abandoned(name)]
