"""Turns a preview into a plan. The phases are in the order in which `components/cluster.py` has `up` work."""

import json
from collections.abc import Callable, Collection, Iterable

from kubewright.model import rotation
from kubewright.model.catalog import numbers
from kubewright.model.certificates import expiry_date
from kubewright.model.plan import Phase, Plan, line_diff
from kubewright.model.plan_parts import BLANK, drift_notes, drifted_paths, foresee
from kubewright.model.preview import SECRET, SETTINGS, UNKNOWN, Preview, Step, Values, mapping, texts
from kubewright.model.props import Settings

_UNCHECKED = "kept as it was last seen: "
_NODE_DELETED = "the Node does not exist"
_HALF_DONE = "continue a change that the last run left half done"
_PART = {"hosts", "issued", "rotation", "versions"}
_TITLES = {
    "keys": "Keys",
    "hosts": "Hosts",
    "etcd": "etcd, one member at a time",
    "controlplane": "Control plane, one master at a time",
    "masters": "Masters as nodes, one at a time",
    "workers": "Workers, {width} at a time",
    "nodes": "Nodes in the API",
    "objects": "Objects and add-ons",
    "stage": "End of the rotation's stage",
    "others": "Other resources, each after what it depends on",
    "removals": "Removals",
    "state": "In Pulumi's state only",
}
_STAGES = {
    "trust": "trust the new one beside the old",
    "reissue": "use the new one, and trust both",
    "drop": "stop trusting the old one, for good",
}
_OBJECT_SETS = {"access": "access rules", "cni": "pod network", "dns": "cluster DNS", "joining": "rules for joining"}


def make_plan(preview: Preview, abandoned: Collection[str] = ()) -> Plan:
    plan = Plan(refusals=preview.errors)
    for warning in preview.warnings:
        (plan.unchecked if warning.startswith(_UNCHECKED) else plan.warnings).append(warning.removeprefix(_UNCHECKED))
    # A preview stops at its first refusal, and half of a plan would mislead.
    if not preview.errors:
        clusters = sorted({step.cluster for step in preview.steps})
        for name in clusters:
            prefix = f"{name}/" if name and len(set(clusters) - {""}) > 1 else ""
            _Planner(plan, [step for step in preview.steps if step.cluster == name], prefix, abandoned).run()
    return plan


class _Planner:
    """One cluster's share of a plan."""

    def __init__(self, plan: Plan, steps: list[Step], prefix: str, abandoned: Collection[str]) -> None:
        self._plan, self._prefix, self._abandoned = plan, prefix, abandoned
        self._steps = sorted(steps, key=lambda step: step.name)
        provider = next((step.new or step.old for step in self._of("settings")), {})
        self._settings = Settings.model_validate(_settings(provider))
        width = self._settings.max_unavailable
        self._phases = {key: Phase(prefix + title.format(width=width)) for key, title in _TITLES.items()}
        self._repaired: dict[str, set[str]] = {}

    def run(self) -> None:
        # Each with the properties that it accounts for. A host's parts come as they converge, and its wipe last.
        readers: dict[str, tuple[Callable[[Step], None], set[str]]] = {
            "settings": (self._provider, {SETTINGS, "kubewright:masters"}),
            "authorities": (self._authorities, {"rotation"}),
            "preflight": (self._preflight, {"nodes", "requirements", "fixed"}),
            "etcd": (self._etcd, _PART | {"addresses", "extraFlags"}),
            "controlplane": (self._control_plane, _PART),
            "node": (self._node, _PART | {"master"}),
            "membership": (self._membership, {"labels", "taints"}),
            "enrolment": (self._enrolment, {"labels", "taints"}),
            "ticket": (self._ticket, {"revision", "settings", "servers"}),
            "claim": (self._claim, {"place", "setup", "proxy"}),
            "manifests": (self._manifests, {"objects", "hiddenObjects", "digests", "upstream"}),
            "rotation": (self._stage, {"rotation"}),
            "guard": (lambda _: None, set()),
        }
        pending = [step for step in self._steps if step.op != "same"]
        known = [step for step in pending if step.kind in readers and step.op in ("create", "update", "delete")]
        for kind, (read, accounted) in readers.items():
            for step in (step for step in known if step.kind == kind):
                read(step)
                if step.op == "update":
                    self._remainder(step, accounted)
        for step in pending:
            if not any(step is one for one in known):
                self._other(step)
        for step in self._steps:
            if step.protects is not None:
                subject = "the cluster" if step.kind == "guard" else _label(step)
                self._say("state", subject, "protect it from deletion" if step.protects else "lift its protection")
        if pending and not any(phase.actions for phase in self._phases.values()):
            self._say("state", ", ".join(map(_label, pending)), "record it")
        self._plan.phases += [phase for phase in self._phases.values() if phase.actions]

    def _of(self, kind: str) -> list[Step]:
        return [step for step in self._steps if step.kind == kind]

    def _say(self, phase: str, subject: str, *actions: str) -> None:
        self._phases[phase].add(subject, *actions)

    def _note(self, table: dict[str, list[str]], name: str, items: Iterable[str]) -> None:
        for item in items:
            if item not in table.setdefault(self._prefix + name, []):
                table[self._prefix + name].append(item)

    def _diff(self, holder: str, name: str, diff: str) -> None:
        if self._prefix + holder not in (holders := self._plan.diffs.setdefault((name, diff), [])):
            holders.append(self._prefix + holder)

    def _remainder(self, step: Step, accounted: set[str]) -> None:
        changed = step.changed() - accounted - {"drift", "keyring"}
        # Each of a node's resources has its login, and once is enough.
        if "connections" in changed and step.kind == "claim":
            self._say("state", step.node, "record the new login")
        if rest := sorted(changed - {"connections"}):
            self._say("others", _label(step), f"update ({', '.join(rest)})")

    def _other(self, step: Step) -> None:
        """By the names of its properties only: nothing says that a stranger has marked its secrets."""
        changed = sorted(step.changed()) if step.old and step.new else []
        self._say("others", _label(step), step.op + (f" ({', '.join(changed)})" if changed else ""))
        if "delete" in step.op or "replace" in step.op:
            self._plan.deletes.append(self._prefix + _label(step))
        self._note(self._plan.drift, _label(step), texts(step.old.get("drift")) if step.kind else [])

    def _provider(self, step: Step) -> None:
        if step.op == "update":
            old, new = _settings(step.old), _settings(step.new)
            if changed := sorted(key for key in {*old, *new} if old.get(key) != new.get(key)):
                self._say("state", "settings", f"record {', '.join(changed)}")

    def _authorities(self, step: Step) -> None:
        if step.op == "create":
            self._say("keys", "a new cluster", "make its CAs and keys")
        elif step.op == "delete":
            self._say("removals", "the cluster", "delete its CAs and keys")
        else:
            for key, was, now in rotation.steps(*(mapping(one.get("rotation")) for one in (step.old, step.new))):
                self._plan.rotation[self._prefix + key] = now
                if now is None:
                    action = "end the rotation" if was == "drop" else "call the rotation off, and forget the new one"
                elif (was, now) == ("reissue", "trust"):
                    action = "back to stage trust: use the old one again, and trust both"
                else:
                    action = f"stage {now}: {_STAGES.get(now, 'take the next step')}"
                self._say("keys", rotation.TITLES[key], action)

    def _preflight(self, step: Step) -> None:
        if step.op == "update":
            old, new = (mapping(mapping(one.get("requirements")).get("versions")) for one in (step.old, step.new))
            for name in sorted(old.keys() & new.keys()):
                if old[name] != new[name]:
                    self._say("hosts", "all", f"check that they can take {name} {new[name]}")

    def _claim(self, step: Step) -> None:
        node, place = step.node, _shown((step.new or step.old).get("place"))
        if step.op == "create":
            self._say("hosts", node, f"check and claim {place}")
        elif step.op == "delete" and node in self._abandoned:
            self._say("removals", node, f"abandon {place}, which keeps its keys and data")
        elif step.op == "delete":
            self._plan.wipes.append(self._prefix + node)
            self._say("removals", node, f"wipe {place}")
        else:
            drift = texts(step.old.get("drift"))
            self._note(self._plan.drift, node, drift)
            if BLANK in drift:
                self._say("hosts", node, f"claim {place} again")
            if "place" in step.changed():
                self._say("hosts", node, f"reach it at {place}, if that is the same machine")
            if drift or "setup" in step.changed():
                self._say("hosts", node, "see to its OS packages and firewall")
            if "proxy" in step.changed():
                self._say("state", node, "record the proxy for its OS packages")

    def _etcd(self, step: Step) -> None:
        if step.op == "delete":
            return
        old, new = (mapping(one.get("hosts")) for one in (step.old, step.new))
        saved = mapping(mapping(step.old.get("memory")).get("saved") or step.old.get("versions"))
        if any(_is_later(version, saved.get(name)) for name, version in mapping(step.new.get("versions")).items()):
            self._plan.snapshot = True
            self._say("etcd", "first", "save a snapshot on each master")
        for name in sorted(new, key=lambda name: (name not in old, name)):
            self._part("etcd", step, name, ["etcd"], "install etcd, and make it a member")
        for name in sorted(old.keys() - new.keys()):
            self._say("etcd", name, "leave etcd")

    def _control_plane(self, step: Step) -> None:
        old, new = (mapping(one.get("hosts")) for one in (step.old, step.new))
        for name in sorted(new, key=lambda name: (name in old, name)):
            self._part("controlplane", step, name, ["kubernetes"], "install the control plane")

    def _node(self, step: Step) -> None:
        if step.op == "delete":
            return
        name, phase = step.node, "masters" if step.new.get("master") else "workers"
        if step.op == "create" or BLANK in drift_notes(step, name):
            self._plan.joins.append(self._prefix + name)
            self._part(phase, step, name, [], "install, and join the cluster")
            return
        # The pods of an only node would have nowhere to go. A worker always has a master beside it.
        alone = phase == "masters" and sum(bool(one.old) for one in self._of("node")) == 1
        powerless = bool(self._of("enrolment")) and not self._settings.kubeconfig
        can_drain = self._settings.drain_on_upgrade and not alone and not powerless
        drains = can_drain and bool(step.old.get("versions")) and bool(step.differs("versions"))
        if drains and not step.unfinished:
            self._plan.drains.append(self._prefix + name)
            self._say(phase, name, "drain")
        self._part(phase, step, name, ["kubernetes", "containerd"], "")
        if drains and not step.unfinished:
            self._say(phase, name, "uncordon")
        elif can_drain and step.unfinished:
            self._say(phase, name, "may drain it first, if it runs other versions")
        if step.new.get("master") and not step.old.get("master"):
            self._plan.promotes.append(self._prefix + name)
            self._say(phase, name, "become a master")
        elif step.old.get("master") and not step.new.get("master"):
            self._plan.demotes.append(self._prefix + name)
            self._say(phase, name, "become a worker: stop its control plane, and delete its etcd data and snapshots")

    def _part(self, phase: str, step: Step, host: str, components: list[str], install: str) -> None:
        plan, notes = self._plan, drift_notes(step, host)
        self._note(plan.drift, host, notes)
        if host not in mapping(step.old.get("hosts")) or BLANK in notes:
            self._say(phase, host, install)
            return
        change = foresee(step, host, self._repaired.setdefault(host, set()))
        self._repaired[host] |= drifted_paths(step, host)
        actions = [_HALF_DONE] * step.unfinished
        old, new = (mapping(one.get("versions")) for one in (step.old, step.new))
        moving = [one for one in components if one in old and step.differs("versions", one)]
        actions += [f"{one} {old[one]} -> {new.get(one)}" for one in moving]
        if step.differs("issued"):
            plan.renews.append(self._prefix + host)
            actions.append(f"renew its certificates, until {expiry_date(step.new['issued'])}")
        for verb, names in (("write", change.write), ("remove", change.remove)):
            actions += [f"{verb} {', '.join(names) if len(names) < 3 else f'{len(names)} files'}"] * bool(names)
        for verb, names in (
            ("import", change.images),
            ("stop", change.stop),
            ("start", change.start),
            ("restart", change.restart),
            ("may restart", change.may_restart),
        ):
            actions += [f"{verb} {', '.join(names)}"] * bool(names)
        self._say(phase, host, *(actions or ["repair it, with no restart"] * bool(notes)))
        self._note(plan.restarts, host, change.restart)
        self._note(plan.may_restart, host, change.may_restart)
        for path, diff in change.diffs.items():
            self._diff(host, path, diff)

    def _membership(self, step: Step) -> None:
        node, drift = step.node, texts(step.old.get("drift"))
        if step.op == "delete":
            # These go with the cluster, unasked.
            if not any(one.op == "delete" for one in self._of("authorities")):
                self._delete_node(node)
            return
        self._note(self._plan.drift, node, drift)
        self._say("nodes", node, *[_HALF_DONE] * step.unfinished)
        if _NODE_DELETED in drift and self._prefix + node not in self._plan.joins:
            self._note(self._plan.restarts, node, ["kubelet"])
            self._say("nodes", node, "bring its Node back", "restart kubelet")
        elif drift:
            self._say("nodes", node, "put its Node back as configured")
        old, new = (mapping(one.get("labels")) for one in (step.old, step.new))
        for key in sorted(new):
            if step.differs("labels", key) is not False:
                self._say("nodes", node, f"label {key}={_shown(new[key])}")
        self._say("nodes", node, *(f"remove the label {key}" for key in sorted(old.keys() - new.keys())))
        was, now = (set(texts(one.get("taints"))) for one in (step.old, step.new))
        hidden = SECRET in was | now and step.differs("taints") is not False
        self._say("nodes", node, *(f"taint {_shown(taint)}" for taint in sorted(now - was)))
        if hidden:
            self._say("nodes", node, "change its taints, of which some are secret")
        else:
            self._say("nodes", node, *(f"remove the taint {taint}" for taint in sorted(was - now)))

    def _enrolment(self, step: Step) -> None:
        """Somebody else's cluster lives on, so its Nodes are deleted in a destroy too."""
        if step.op != "delete":
            self._membership(step)
        elif self._settings.kubeconfig:
            self._delete_node(step.node)
        else:
            self._say("removals", step.node, "leave its Node, undrained, for want of join.kubeconfig")

    def _delete_node(self, node: str) -> None:
        drains = node not in self._abandoned
        self._plan.drains += [self._prefix + node] * drains
        self._say("removals", node, *["drain"] * drains, "delete its Node")

    def _ticket(self, step: Step) -> None:
        pool = f"pool {step.node}"
        if step.op == "update":
            token = ["make a new token"] * bool(step.differs("revision"))
            self._say("objects", pool, *token, "change its user data, for which a provider may replace every VM")
        elif step.op == "create":
            self._say("objects", pool, "make its token and user data")

    def _manifests(self, step: Step) -> None:
        addon = (step.new or step.old).get("addon")
        subject = f"add-on {step.node}" if addon else _OBJECT_SETS.get(step.name.rpartition("-")[2], step.name)
        old, new = _objects(step.old), _objects(step.new)
        if step.op == "delete":
            self._plan.deletes.append(self._prefix + subject)
            applied = mapping(mapping(step.old.get("memory")).get("applied")) or old
            self._say("removals", subject, f"uninstall, deleting {_some(sorted(applied))}")
            return
        drift = texts(step.old.get("drift"))
        self._note(self._plan.drift, subject, drift)
        self._say("objects", subject, *[_HALF_DONE] * step.unfinished, *["install"] * (step.op == "create"))
        if step.op == "create" and not addon:
            return
        self._say("objects", subject, *["apply its objects again"] * bool(drift))
        changed = [key for key in sorted(old.keys() & new.keys()) if step.differs("objects", key) is not False]
        hidden = _hidden_changes(step)
        for verb, keys in (
            ("add", sorted({*(new.keys() - old.keys()), *hidden["add"]})),
            ("change", sorted({*changed, *hidden["change"]})),
            ("delete", sorted({*(old.keys() - new.keys()), *hidden["delete"]})),
        ):
            self._say("objects", subject, *[f"{verb} {_some(keys)}"] * bool(keys))
            for key in (key for key in keys if key in old or key in new):
                self._diff(subject, key, line_diff(old.get(key), new.get(key)))
        if step.differs("hiddenObjects") is not False and not any(hidden.values()):
            self._say("objects", subject, "apply its Secrets and large CRDs")
        was, now = (mapping(one.get("upstream")) for one in (step.old, step.new))
        if keys := [key for key in sorted({*was, *now}) if step.differs("upstream", key) is not False]:
            what = ", ".join("the file" if key == "sha256" else key for key in keys)
            self._say("objects", subject, f"apply upstream's manifest anew ({what} changed)")

    def _stage(self, step: Step) -> None:
        if step.op == "delete":
            return
        stages = mapping(step.new.get("rotation"))
        self._note(self._plan.drift, "the rotation", texts(step.old.get("drift")))
        actions = [_HALF_DONE] * step.unfinished
        if stages.get(rotation.ENCRYPTION_KEY) in ("trust", "reissue"):
            forward = stages[rotation.ENCRYPTION_KEY] == "reissue"
            actions.append("rewrite every Secret" + ("" if forward else " that the other key encrypted"))
        if stages.get(rotation.SERVICE_ACCOUNT_KEY) == "reissue":
            actions.append("restart the pods that keep a copy of their token")
        elif stages.get(rotation.SERVICE_ACCOUNT_KEY) == "drop":
            actions.append("replace the tokens in service-account Secrets")
        self._say("stage", "the cluster", *actions, "record that the stage has reached every node")


def _settings(provider: Values) -> Values:
    try:
        return mapping(json.loads(provider.get(SETTINGS, "")))
    except ValueError:
        return {}


def _label(step: Step) -> str:
    return f"{step.name} ({step.type.removeprefix('pulumi-python:dynamic/')})"


def _shown(value: object) -> str:
    return "(not known yet)" if value == UNKNOWN else str(value)


def _some(names: list[str]) -> str:
    names = [name.replace("//", "/") for name in names]
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def _is_later(version: object, than: object) -> bool:
    if than is None or version == than:
        return False
    return bool({version, than} & {SECRET, UNKNOWN}) or numbers(str(version)) > numbers(str(than))


def _objects(props: Values) -> Values:
    return mapping(props.get("objects"))


def _hidden_changes(step: Step) -> dict[str, list[str]]:
    """Their map is one secret, so only the provider's list of changed paths names them."""
    found: dict[str, list[str]] = {"add": [], "change": [], "delete": []}
    for path, how in (step.paths or {}).items():
        if path.startswith('hiddenObjects["'):
            found[how if how in found else "change"].append(path.removeprefix('hiddenObjects["').removesuffix('"]'))
    return found
