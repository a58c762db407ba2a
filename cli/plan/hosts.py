"""What a plan says of the resources that change hosts."""

from collections.abc import Collection

from kubewright.cli.plan.draft import Draft, shown
from kubewright.cli.plan.parts import Part
from kubewright.cli.plan.preview import Step, is_hidden
from kubewright.model.host import checkpoints
from kubewright.model.host.drift import Found
from kubewright.model.pki.certificates import expiry_date
from kubewright.model.roles import Role
from kubewright.model.state import props, status
from kubewright.providers import decisions

_ANY_UNIT = "any unit"
_PHASES = {Role.ETCD: "etcdhosts", Role.MASTER: "masters", Role.WORKER: "workers"}


def preflight(draft: Draft, step: Step) -> None:
    old, new = (one.requirements.versions for one in step.props(props.Preflight))
    for name in sorted(old.keys() & new.keys()):
        if old[name] != new[name]:
            draft.say("hosts", "all", f"check that they can take {name} {new[name]}")
    if step.op == "update" and step.changed() & {"entrance", "foreign", "token"}:
        draft.say("hosts", "all", "check the new settings for joining")


def claim(draft: Draft, step: Step) -> None:
    old, new = step.props(props.Claim)
    name, ssh_target = step.node, shown(new.ssh_target or old.ssh_target)
    if step.op == "create":
        draft.say("hosts", name, f"check and claim {ssh_target}")
    elif step.op == "delete" and name in draft.abandoned:
        draft.say("removals", name, f"abandon {ssh_target}, which keeps its keys and data")
    elif step.op == "delete":
        draft.plan.wipes.append(draft.prefix + name)
        draft.say("removals", name, f"wipe {ssh_target}")
    else:
        draft.found(name, old.drift)
        if decisions.claims_anew(old):
            draft.say("hosts", name, f"claim {ssh_target} again")
        if "place" in step.changed():
            draft.say("hosts", name, f"reach it at {ssh_target}, if that is the same machine")
        cannot_tell = "setup" in step.changed() and (step.hides(status.STATUS) or step.hides_any_of("setup"))
        if cannot_tell or decisions.sets_up(old, new, step.status(status.Claim)):
            draft.say("hosts", name, "install packages and open ports")
        if "clusterName" in step.changed():
            draft.say("state", name, f"record the cluster's name, {shown(new.cluster_name)}")
        if "proxy" in step.changed():
            draft.say("state", name, "record the proxy for its OS packages")


def etcd(draft: Draft, step: Step) -> None:
    if step.op == "delete":
        return
    old, new = step.props(props.Etcd)
    saved = step.status(status.Etcd).saved or old.versions
    member = "member" if step.old.get("masters") else "master"
    moving = {name: version for name, version in new.versions.items() if saved.get(name, version) != version}
    if is_hidden(*moving.values(), *map(saved.get, moving)) or decisions.takes_snapshot(saved, moving):
        draft.plan.snapshot = True
        draft.say("etcd", "first", f"save a snapshot on each {member}")
    elif step.differs("versions") is None:
        draft.say("etcd", "first", f"may save a snapshot on each {member}, if the versions change")
    damaged = {one.host for one in step.drift if one.kind is Found.ETCD_DAMAGED}
    for name in decisions.etcd_order(new.hosts, old.hosts.keys() - damaged):
        if name in damaged:
            draft.say("etcd", name, "set its data aside, and join again with a copy of the others'")
        if address := _new_address(step, name):
            rejoin = "leave etcd, and join again with a copy of the others' data"
            draft.say("etcd", name, f"move to {address}", *([rejoin] if len(old.hosts) > 1 else []))
        _part(draft, "etcd", step, name, ["etcd"], "install etcd, and make it a member")
    for name in _losing_etcd(draft, old, new):
        draft.say("etcd", name, "restart kube-apiserver, to use the new members")
        draft.note(draft.plan.restarts, name, ["kube-apiserver"])
    strays = [one for one in step.drift if one.kind is Found.ETCD_STRAY]
    draft.found("etcd", strays)
    for name in sorted({*decisions.leaving(old, new), *(one.subject for one in strays)} - {*new.hosts}):
        draft.say("etcd", name, "leave etcd")
    draft.found("etcd", [one for one in step.drift if one.kind in (Found.ETCD_ALARM, Found.ETCD_DISAGREES)])
    if any(one.kind is Found.ETCD_ALARM for one in step.drift):
        draft.say("etcd", "last", "lift the alarm if its cause is gone, and fail if not")


def _losing_etcd(draft: Draft, old: props.Etcd, new: props.Etcd) -> list[str]:
    """The masters that stay, and whose members all leave."""
    return [
        name
        for step in draft.of("controlplane")
        for name in sorted(set.intersection(*({*one.hosts} for one in step.props(props.Hosts))))
        if decisions.loses_etcd([name] if name in old.hosts else old.hosts, decisions.leaving(old, new), new.hosts)
    ]


def etcd_host(draft: Draft, step: Step) -> None:
    if step.op == "delete" and step.node not in draft.abandoned:
        draft.say("removals", step.node, "check that it has no vote in etcd")
    elif step.op == "update" and "groups" in step.changed():
        draft.say("state", step.node, "record its groups")


def discovery(draft: Draft, step: Step) -> None:
    if step.op != "delete":
        draft.found(step.node, step.drift)
        draft.say("hosts", step.node, *step.resuming, "fetch the CA and the kubelet's settings from the cluster")


def control_plane(draft: Draft, step: Step) -> None:
    old, new = step.props(props.Hosts)
    at_once, in_turn = decisions.control_plane_order(new.hosts, old.hosts)
    for name in [*at_once, *in_turn]:
        _part(draft, "controlplane", step, name, ["kubernetes"], "install the control plane")


def node(draft: Draft, step: Step) -> None:
    if step.op == "delete":
        return
    old, new = step.props(props.Node)
    name, phase = step.node, _PHASES[new.role]
    if step.op == "create" or old.found(Found.BLANK_HOST):
        draft.plan.joins.append(draft.prefix + name)
        _part(draft, phase, step, name, [], "install, and join the cluster" if new.role.runs_kubelet else "prepare it")
        return
    if new.role.runs_kubelet and (address := _new_address(step, name)):
        draft.say(phase, name, f"change its Node's address to {address}")
    # A worker always has a master beside it.
    others = new.role is Role.WORKER or sum(_is_built_node(one) for one in draft.of("node")) > 1
    has_api = new.role.runs_kubelet and (bool(draft.settings.kubeconfig) or not draft.of("enrolment"))
    upgrades = "versions" in step.old and bool(step.differs("versions")) and not step.unfinished
    outdated = _outdated_checkpoints(step)

    def drains_if(*, upgrades: bool = False, clears: bool = False) -> bool:
        return has_api and others and decisions.wants_drain(draft.settings, upgrades=upgrades, clears_checkpoint=clears)

    drains = drains_if(upgrades=upgrades, clears=bool(outdated))
    if drains:
        draft.plan.drains.append(draft.prefix + name)
        draft.say(phase, name, "drain")
    for manager in outdated or []:
        draft.say(phase, name, f"clear the {manager.title}'s checkpoint")
    _part(draft, phase, step, name, ["kubernetes", "containerd"], "")
    if drains:
        draft.say(phase, name, "uncordon")
    elif drains_if(upgrades=step.unfinished or step.differs("versions") is None):
        draft.say(phase, name, "may drain it first, if it runs other versions")
    elif drains_if(clears=outdated is None):
        draft.say(phase, name, "may drain it first, if the CPU or memory manager's settings change")
    if old.removal_hooks != new.removal_hooks:
        draft.say("state", name, f"record that it has {'' if new.removal_hooks else 'no '}beforeRemoval hooks")
    if (old.role, new.role) == (Role.WORKER, Role.MASTER):
        draft.plan.promotes.append(draft.prefix + name)
        draft.say(phase, name, "become a master")
    strips = decisions.strips(old, new, step.status(status.Node))
    if strips and new.role is Role.WORKER:
        draft.plan.demotes.append(draft.prefix + name)
        draft.say(phase, name, "become a worker: stop its control plane, and delete its etcd data and snapshots")
    elif strips:
        draft.plan.loses_etcd.append(draft.prefix + name)
        draft.say(phase, name, "remove etcd, and delete its data and snapshots")


def _is_built_node(step: Step) -> bool:
    return bool(step.old) and step.old.get("master") != Role.ETCD


def _outdated_checkpoints(step: Step) -> list[checkpoints.Manager] | None:
    """None where the kubelet's settings may change, and the preview hides them."""
    part = Part(step, step.node)
    sources = checkpoints.sources({*part.old.files, *part.new.files})
    if all(step.differs("hosts", step.node, "files", path) is False for path in sources):
        return []
    if is_hidden(*(state.files.get(path) for state in (part.old, part.new) for path in sources)):
        return None
    return checkpoints.foreseen(part.old.files, part.new.files)


def _new_address(step: Step, host: str) -> str:
    """Empty for a host that is new or stays where it is, and where the preview cannot tell."""
    old, new = step.props(props.Hosts)
    return new.addresses.get(host, "") if host in old.addresses and step.differs("addresses", host) else ""


def outage(draft: Draft) -> None:
    """After the parts. It goes by the masters that serve now: nodes learn of new ones only after these restarts."""
    old = {step.kind: step.props(props.Hosts)[0].hosts for step in draft.steps if step.kind in ("etcd", "controlplane")}
    members, masters = old.get("etcd", {}), old.get("controlplane", {})

    def restart(table: dict[str, list[str]], hosts: Collection[str], unit: str) -> bool:
        return any({unit, _ANY_UNIT} & {*table.get(draft.prefix + host, [])} for host in hosts)

    api = f"The API of {draft.prefix.rstrip('/')}" if draft.prefix else "The API"
    for verb, table in (("is", draft.plan.restarts), ("may be", draft.plan.may_restart)):
        etcd_restarts = restart(table, members, "etcd")
        if len(masters) == 1 and restart(table, masters, "kube-apiserver"):
            reason = "the only master restarts"
        elif len(members) == 1 and etcd_restarts:
            reason = "the only master restarts" if {*members} <= {*masters} else "etcd's only member restarts"
        elif len(members) == 2 and etcd_restarts:
            reason = "etcd restarts, since a quorum of two members needs both"
        else:
            continue
        draft.plan.api_down.append(f"{api} {verb} down while {reason}.")
        return


def _part(draft: Draft, phase: str, step: Step, host: str, components: list[str], install: str) -> None:
    plan, part, (old, new) = draft.plan, Part(step, host), step.props(props.Hosts)
    draft.found(host, part.drift)
    if host not in old.hosts or part.found(Found.BLANK_HOST):
        draft.say(phase, host, install)
        return
    if step.hides("hosts", host):
        draft.found(host, [one for one in old.drift if one.kind is Found.SECRET])
        if step.unfinished or step.differs("hosts", host) is not False or step.changed() & {"drift", "issued"}:
            draft.say(phase, host, "change files whose names are secret or not known yet", "may restart any unit")
            draft.note(plan.may_restart, host, [_ANY_UNIT])
        return
    changes, may_restart = part.changes(draft.repaired.setdefault(host, set()))
    draft.repaired[host] |= part.damaged
    moving = [one for one in components if one in old.versions and step.differs("versions", one)]
    actions = [*step.resuming, *(f"{one} {old.versions[one]} -> {new.versions.get(one)}" for one in moving)]
    if step.differs("issued"):
        plan.renews.append(draft.prefix + host)
        actions.append(f"renew its certificates, until {expiry_date(new.issued)}")
    files = {"write": list(changes.write), "remove": changes.remove}
    named = {verb: paths if len(paths) < 3 else [f"{len(paths)} files"] for verb, paths in files.items()}
    named |= {"import": changes.images, "stop": changes.retire, "start": changes.enable}
    named |= {"restart": changes.restart, "may restart": may_restart}
    actions += [f"{verb} {', '.join(names)}" for verb, names in named.items() if names]
    if part.drift and not actions:
        actions = ["repair it, with no restart"]
    draft.say(phase, host, *actions)
    draft.note(plan.restarts, host, changes.restart)
    draft.note(plan.may_restart, host, may_restart)
    for path, diff in part.diffs(changes):
        draft.diff(host, path, diff)
