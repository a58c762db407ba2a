"""Turns a preview into a plan, by handing each step to the reader of its kind."""

from collections.abc import Callable, Collection

from kubewright.cli.plan import hosts, manifests, objects, proxy
from kubewright.cli.plan.draft import Draft, settings_of
from kubewright.cli.plan.plan import Plan
from kubewright.cli.plan.preview import Preview, Step
from kubewright.model.pki import rotation
from kubewright.model.state import props
from kubewright.model.state.props import ETCD_HOSTS, FOR_PLAN, MASTERS, SETTINGS
from kubewright.model.state.templates import REFERENCES

_UNCHECKED = "kept as it was last seen: "
_PART = {"hosts", "addresses", "issued", "rotation", "versions"}
_MEMBERSHIP = {"node", "labels", "taints", "groups", "awaitReady", "networkAgent"}
_INSTALLER = {"clusterName", "server", "ranges", "dualStack", "follows", "fileServer", "kubeletDir", "setup", "proxy"}
_OBJECTS = {"objects", "hiddenObjects", "digests", "upstream", "addon", "builtin", "spread", "breakGlass"}
UNSAID = {"cluster", "drift", "keyring", "secretPaths", *REFERENCES}
_STAGES = {
    "trust": "trust the new one beside the old",
    "reissue": "use the new one, and trust both",
    "drop": "stop trusting the old one, for good",
}


def make_plan(preview: Preview, abandoned: Collection[str] = ()) -> Plan:
    plan = Plan(refusals=preview.errors)
    for warning in preview.warnings:
        (plan.unchecked if warning.startswith(_UNCHECKED) else plan.warnings).append(warning.removeprefix(_UNCHECKED))
    # A preview stops at its first refusal, and half of a plan would mislead.
    if not preview.errors:
        clusters = sorted({step.cluster for step in preview.steps})
        for name in clusters:
            prefix = f"{name}/" if name and len(set(clusters) - {""}) > 1 else ""
            _fill(Draft(plan, [step for step in preview.steps if step.cluster == name], prefix, abandoned))
    return plan


def _fill(draft: Draft) -> None:
    pending = [step for step in draft.steps if step.op != "same"]
    for kind, (read, accounted) in READERS.items():
        for step in filter(_is_read, draft.of(kind)):
            read(draft, step)
            if step.op == "update":
                _remainder(draft, step, accounted)
    hosts.outage(draft)
    proxy.switch(draft)
    for step in pending:
        if not _is_read(step):
            _other(draft, step)
    for step in draft.steps:
        if step.protects is not None:
            subject = "the cluster" if step.kind == "guard" else _label(step)
            draft.say("state", subject, "protect it from deletion" if step.protects else "lift its protection")
    if pending and not any(phase.actions for phase in draft.phases.values()):
        draft.say("state", ", ".join(map(_label, pending)), "record it")
    draft.plan.phases += [phase for phase in draft.phases.values() if phase.actions]


def _is_read(step: Step) -> bool:
    return step.kind in READERS and step.op in ("create", "update", "delete")


def _remainder(draft: Draft, step: Step, accounted: Collection[str]) -> None:
    changed = step.changed() - {*accounted} - UNSAID
    # Each of a node's resources has its login, and once is enough.
    if "connections" in changed and step.kind == "claim":
        draft.say("state", step.node, "record the new login")
    if rest := sorted(changed - {"connections"}):
        draft.say("others", _label(step), f"update ({', '.join(rest)})")


def _other(draft: Draft, step: Step) -> None:
    """By the names of its properties only: nothing says that a stranger has marked its secrets."""
    changed = sorted(step.changed()) if step.old and step.new else []
    draft.say("others", _label(step), step.op + (f" ({', '.join(changed)})" if changed else ""))
    if "delete" in step.op or "replace" in step.op:
        draft.plan.deletes.append(draft.prefix + _label(step))
    draft.found(_label(step), step.drift if step.kind else [])


def _provider(draft: Draft, step: Step) -> None:
    if step.op == "update":
        old, new = settings_of(step.old), settings_of(step.new)
        if step.hides(SETTINGS):
            draft.say("state", "settings", "record them")
        elif changed := sorted(key for key in {*old, *new} if old.get(key) != new.get(key)):
            draft.say("state", "settings", f"record {', '.join(changed)}")


def _authorities(draft: Draft, step: Step) -> None:
    if step.op == "create":
        draft.say("keys", "a new cluster", "make its CAs and keys")
    elif step.op == "delete":
        draft.say("removals", "the cluster", "delete its CAs and keys")
    else:
        if "own" in step.changed():
            draft.say("state", "the cluster", "record which CAs are your own")
        for key, was, now in rotation.steps(*(one.rotation for one in step.props(props.Authorities))):
            draft.plan.rotation[draft.prefix + key] = now
            if now is None:
                action = "end the rotation" if was == "drop" else "call the rotation off, and forget the new one"
            elif (was, now) == ("reissue", "trust"):
                action = "back to stage trust: use the old one again, and trust both"
            else:
                action = f"stage {now}: {_STAGES.get(now, 'take the next step')}"
            draft.say("keys", rotation.TITLES[key], action)


def _label(step: Step) -> str:
    return f"{step.name} ({step.token.removeprefix('pulumi-python:dynamic/')})"


READERS: dict[str, tuple[Callable[[Draft, Step], None], Collection[str]]] = {
    "settings": (_provider, {SETTINGS, FOR_PLAN, MASTERS, ETCD_HOSTS}),
    "authorities": (_authorities, {"own", "rotation"}),
    "preflight": (hosts.preflight, {"nodes", "requirements", "fixed", "only", "stock", "entrance", "foreign", "token"}),
    "etcd": (hosts.etcd, _PART | {"dataDir", "snapshots", "extraFlags", "masters"}),
    "etcdhost": (hosts.etcd_host, {"node", "dataDir", "groups"}),
    "controlplane": (hosts.control_plane, _PART),
    "node": (hosts.node, _PART | {"master", "separateEtcd", "etcdFolders", "kubeletDir", "removalHooks"}),
    "membership": (objects.membership, _MEMBERSHIP),
    "enrolment": (objects.enrolment, _MEMBERSHIP),
    "ticket": (objects.ticket, {"pool", "revision", "settings", "servers"}),
    "pool": (objects.pool, _PART | _INSTALLER | {"token", "lifetime", "expires"}),
    "claim": (hosts.claim, {"clusterName", "node", "place", "setup", "proxy", "etcdOnly"}),
    "introduction": (hosts.discovery, {"node", "foreign", "token", "kubernetes", "overridden"}),
    "manifests": (manifests.manifests, {*_OBJECTS, *manifests.SETTINGS}),
    "rotation": (objects.stage, {"rotation"}),
    "generation": (lambda draft, step: draft.found("the state", step.drift), {"configDigest"}),
    "template": (lambda *_: None, {"claim", "node", "ids", "withheld"}),
    "guard": (lambda *_: None, {"generation"}),
}
"""Each kind's reader, with the properties that it accounts for. A host's parts come as they converge, its wipe last."""
