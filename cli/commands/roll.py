"""`kubewright roll`: a patch round. The order of its work is in `cli/roll.py`."""

import asyncio
from collections.abc import Mapping
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from kubewright.cli.commands.k8s_installer import confirm
from kubewright.cli.commands.ssh import shell_line
from kubewright.cli.roll import Cluster, Job, Node, Roll
from kubewright.cli.stack.context import ClusterName
from kubewright.cli.stack.locks import refuse_if_running
from kubewright.cli.stack.state import Deployed
from kubewright.config.errors import some
from kubewright.model.errors import InputError, KubewrightError
from kubewright.model.host.state import HostState, Unit
from kubewright.remote.kubernetes.api import Api

_WORDS = "kubewright.command"
_SHOWN = 20


class WithCommand(TyperCommand):
    """Keeps what follows `--` apart from the nodes' names, which the parser would join."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.meta[_WORDS] = args[end + 1 :]
        return super().parse_args(ctx, args[:end])


def roll(
    context: typer.Context,
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NODE...] [-- CMD...]",
            help="The nodes; default: all. CMD is a program and its arguments, or one shell line, and runs as root.",
        ),
    ] = None,
    groups: Annotated[
        list[str] | None, typer.Option("--group", "-g", metavar="NAME", help="The nodes of this group. Repeatable.")
    ] = None,
    reboot: Annotated[bool, typer.Option("--reboot", help="Reboot each node, after CMD if there is one.")] = False,
    reboot_timeout: Annotated[int, typer.Option(min=1, help="Seconds for which a host may be away.")] = 900,
    from_start: Annotated[
        bool, typer.Option("--from-start", help="Also do again the nodes that a roll did before it stopped.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Start without asking.")] = False,
    cluster: ClusterName = None,
) -> None:
    """Node by node: drain, run a command, reboot, wait until it is healthy, uncordon. Run it again to resume."""
    names, groups, command = names or [], groups or [], shell_line(context.meta[_WORDS]).strip()
    if not (command or reboot):
        raise InputError("there is nothing to do on the nodes\n  Next: add --reboot, or a command after '--', or both")
    deployed = Deployed.load(cluster, workers_suffice=True)
    whole = _cluster(deployed)
    chosen = choose(whole.nodes, names, groups)
    _refuse_if_unsafe(deployed)
    job = Job(command, reboot, [*names, *(f"group {group}" for group in groups)], reboot_timeout)
    work = Roll(whole, job, chosen, _say)
    deployed.session.wait_for(work.survey(from_start=from_start))
    skipped = {*work.done}
    confirm("\n".join(_announcement(work, job, whole)), yes)
    try:
        deployed.session.wait_for(work.run())
    except KubewrightError as error:
        raise KubewrightError(f"{error}\n{_stopped(work)}") from None
    except KeyboardInterrupt:
        raise KubewrightError(f"interrupted. A command that has started runs to its end\n{_stopped(work)}") from None
    _say(f"Rolled {some(sorted({*work.done} - skipped), _SHOWN) or 'no node'}.")
    if skipped:
        _say(f"Skipped, since an earlier run of this roll did them: {some(sorted(skipped), _SHOWN)}.")


def choose(nodes: Mapping[str, Node], names: list[str], groups: list[str]) -> list[str]:
    """The named nodes and those of the groups. With neither, all."""
    known = {group for node in nodes.values() for group in node.groups}
    if unknown := [group for group in groups if group not in known]:
        others = f"name any of {some(sorted(known), _SHOWN)}, or " if known else ""
        raise InputError(
            f"no node is in the group {some(unknown, _SHOWN)}\n"
            f"  Next: {others}list it in the nodes' 'groups' and run 'pulumi up'"
        )
    if unknown := [name for name in names if name not in nodes]:
        raise InputError(
            f"the stack has built no node named {some(unknown, _SHOWN)}\n"
            f"  Next: name any of {some(sorted(nodes), _SHOWN)}, and put a command after '--'"
        )
    return sorted({*names, *(name for name, node in nodes.items() if {*groups} & {*node.groups})} or nodes)


def _refuse_if_unsafe(deployed: Deployed) -> None:
    if not deployed.session.has_masters:
        raise InputError("without join.kubeconfig, nodes cannot be drained\n  Next: set it, and run 'pulumi up'")
    refuse_if_running()
    deployed.refuse_if_behind()


def _cluster(deployed: Deployed) -> Cluster:
    session = deployed.session
    found = session.wait_for(deployed.etcd_roster().members(patience=30)) if deployed.of("etcd") else []
    members = {member.name: member for member in found}
    masters = next(iter(deployed.of("controlplane")), {}).get("hosts", {})
    parts = [part for kind in ("etcd", "controlplane", "node") for part in deployed.of(kind)]
    joined = {one["node"]: one for kind in ("membership", "enrolment", "etcdhost") for one in deployed.of(kind)}
    nodes = {}
    for claim in deployed.of("claim"):
        name, units = claim["node"], dict[str, Unit]()
        if name not in joined:
            continue
        # After a move that was killed, state may have etcd on a host that has left it.
        own = [part for part in parts if name in part["hosts"] and (part["kind"] != "etcd" or name in members)]
        for part in own:
            units |= sorted(HostState.model_validate(part["hosts"][name]).units.items(), key=lambda one: one[1].stage)
        nodes[name] = Node(
            session.host(claim["connections"][name], deployed.id),
            deployed.role(name),
            units,
            has_secrets=any(part.get("secretPaths") for part in own),
            network_agent=joined[name].get("networkAgent", ""),
            groups=joined[name].get("groups", []),
        )

    def api(name: str) -> Api:
        """Through the other masters, which go on answering while this one reboots."""
        others = [nodes[other].host for other in masters if other != name and other in nodes]
        return Api(others) if others else deployed.api()

    return Cluster(nodes, members, session.settings, api, lambda: asyncio.to_thread(deployed.refuse_if_behind))


def _announcement(work: Roll, job: Job, cluster: Cluster) -> list[str]:
    steps = ["drain", *([f"run `{job.command}`"] if job.command else []), *(["reboot"] if job.reboot else [])]
    order = [name for phase in work.phases for name in phase]
    masters = [name for name, node in cluster.nodes.items() if node.role.runs_control_plane]
    lines = [f"Each node in turn: {', '.join(steps)}, wait until it is healthy, uncordon."]
    if separate := [name for name in order if not cluster.nodes[name].role.runs_kubelet]:
        lines.append(f"etcd's hosts have no pods to drain: {some(separate, _SHOWN)}.")
    if work.done:
        lines.append(f"Done before this roll stopped: {some(work.done, _SHOWN)}. --from-start does them again.")
    if order:
        width = cluster.settings.max_unavailable
        lines.append(f"Order: {some(order, _SHOWN)}." + (f" Workers go {width} at a time." if width > 1 else ""))
    if job.reboot and len(cluster.members) < 3 and {*order} & {*cluster.members}:
        members = "masters" if {*masters} & {*cluster.members} else "hosts for etcd"
        lines.append(f"With fewer than three {members}, the API is down while one of them reboots.")
    if job.reboot and len(masters) == 1 and masters[0] in order and masters[0] not in cluster.members:
        lines.append("The API is down while the only master reboots.")
    return lines


def _stopped(work: Roll) -> str:
    left = [name for phase in work.phases for name in phase]
    told = {"Done": sorted(work.done), "Not done": left, "Left cordoned": work.out_of_service}
    lists = " ".join(f"{what}: {some(names, _SHOWN)}." for what, names in told.items() if names)
    return f"The roll has stopped. {lists} To resume, run the same command again."


def _say(text: str) -> None:
    print(text, flush=True)
