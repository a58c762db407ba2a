"""What each kind of resource will do, as pure functions.

A provider calls them with what it finds, and `kubewright plan` with what state says. This module loads neither Pulumi
nor SSH. What converging does to one host is decided in `model/host/changes.py`.
"""

import json
from collections.abc import Collection, Mapping

from kubewright.model.host.drift import Found
from kubewright.model.kubernetes import helm
from kubewright.model.kubernetes.documents import read_objects
from kubewright.model.kubernetes.objects import Object
from kubewright.model.pki import rotation
from kubewright.model.roles import Role
from kubewright.model.state import props, status
from kubewright.model.versions.catalog import numbers

DELETE_DATA = "KUBEWRIGHT_DELETE_DATA"


def claims_anew(old: props.Claim) -> bool:
    """Only a host that a refresh found reinstalled. Any other blank one is a wrong address."""
    return old.found(Found.BLANK_HOST)


def sets_up(old: props.Claim | None, new: props.Claim, held: status.Claim) -> bool:
    """New rules are no reason to visit a host that has no firewall: it may be a dead one that nothing else needs."""
    if old is None or old.drift:
        return True
    if (old.setup.commands, old.setup.firewall) != (new.setup.commands, new.setup.firewall):
        return True
    return old.setup.firewall_rules != new.setup.firewall_rules and held.firewall


def takes_snapshot(saved: Mapping[str, str], wanted: Mapping[str, str]) -> bool:
    return any(numbers(version) > numbers(saved[name]) for name, version in wanted.items())


def etcd_order(wanted: Collection[str], members: Collection[str]) -> list[str]:
    """One at a time: the members are rolled, then the others join."""
    return sorted(wanted, key=lambda name: (name not in members, name))


def leaving(old: props.Hosts, new: props.Hosts) -> list[str]:
    return sorted(old.hosts.keys() - new.hosts.keys())


def loses_etcd(used: Collection[str], departing: Collection[str], staying: Collection[str]) -> bool:
    """Whether an API server that reaches these members has none once the departing are out."""
    return {*used}.isdisjoint(staying) and not {*used}.isdisjoint(departing)


def former_parts(node: props.Node) -> list[str]:
    """Those that its host may hold from another role, in the order in which they go."""
    if node.role is Role.WORKER:
        return ["control-plane", "etcd"]
    return ["etcd"] if node.separate_etcd else []


def strips(old: props.Node | None, new: props.Node, held: status.Node) -> bool:
    """Whether those parts go in this run, and etcd's data with them. Only where a preview can say so."""
    if old is None or not former_parts(new):
        return False
    loses_parts = not {*former_parts(new)} <= {*former_parts(old)}
    return loses_parts or held.stripping or old.found(Found.ETCD_LEFT) or old.found(Found.MASTER_LEFT)


def control_plane_order(wanted: Collection[str], serving: Collection[str]) -> tuple[list[str], list[str]]:
    """Those that are new or down go first and at once, since they can only add to what is available. Then the rest."""
    return sorted({*wanted} - {*serving}), sorted({*wanted} & {*serving})


def wants_drain(settings: props.Settings, *, upgrades: bool, clears_checkpoint: bool) -> bool:
    """Without its checkpoint, the kubelet would give away the CPUs and memory that running pods hold."""
    return clears_checkpoint or (upgrades and settings.drain_on_upgrade)


def brings_node_back(old: props.Membership | None) -> bool:
    return old is not None and old.found(Found.NODE_DELETED)


def listed_objects(given: props.Manifests) -> list[Object]:
    shown = [item for name, text in sorted(given.objects.items()) for item in read_objects(text, name)]
    return shown + [json.loads(text) for text in given.hidden_objects.values()]


def helm_event(old: props.Manifests | None, new: props.Manifests, held: status.Manifests) -> str:
    """Whose hooks an add-on runs: `install`, `upgrade` or none. A repair is neither, nor is a change of a setting."""
    if old is None or not held.applied:
        return "install"
    if held.pending or (old.objects, old.hidden_objects) == (new.objects, new.hidden_objects):
        return held.pending
    was, now = (list(filter(helm.is_released, listed_objects(one))) for one in (old, new))
    return "upgrade" if was != now else ""


def makes_token(old: props.JoinToken | None, new: props.JoinToken) -> bool:
    return old is None or old.revision != new.revision


def both_keys_trusted(new: props.Rotation, key: str) -> bool:
    """The stages at whose end all that the other key made is made anew."""
    return new.rotation.get(key) in rotation.STAGES[:2]
