"""A plan in the making. The phases are in the order in which `components/cluster.py` has `up` work."""

import json
from collections.abc import Collection, Iterable
from typing import Any

from kubewright.cli.plan.plan import Phase, Plan
from kubewright.cli.plan.preview import Step, Values
from kubewright.config.reading.tree import mapping
from kubewright.model.host.drift import Drift
from kubewright.model.state.props import FOR_PLAN, SETTINGS, UNKNOWN, Settings

_TITLES = {
    "keys": "Keys",
    "hosts": "Hosts",
    "etcd": "etcd, one member at a time",
    "etcdhosts": "etcd's hosts, one at a time",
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


class Draft:
    """One cluster's share of a plan."""

    def __init__(self, plan: Plan, steps: list[Step], prefix: str, abandoned: Collection[str]) -> None:
        self.plan, self.prefix, self.abandoned = plan, prefix, abandoned
        self.steps = sorted(steps, key=lambda step: step.name)
        self._by_kind: dict[str, list[Step]] = {}
        for step in self.steps:
            self._by_kind.setdefault(step.kind, []).append(step)
        provider = next((step.new or step.old for step in self.of("settings")), {})
        self.settings = Settings.model_validate(settings_of(provider))
        width = self.settings.max_unavailable
        self.phases = {key: Phase(prefix + title.format(width=width)) for key, title in _TITLES.items()}
        self.repaired: dict[str, set[str]] = {}
        self._diffed: set[tuple[str, str, str]] = set()

    def of(self, kind: str) -> list[Step]:
        return self._by_kind.get(kind, [])

    def say(self, phase: str, subject: str, *actions: str) -> None:
        _add_new(self.phases[phase].actions, subject, actions)

    def note(self, table: dict[str, list[str]], name: str, items: Iterable[str]) -> None:
        _add_new(table, self.prefix + name, items)

    def found(self, name: str, drift: Iterable[Drift]) -> None:
        self.note(self.plan.drift, name, (one.text for one in drift))

    def diff(self, holder: str, name: str, diff: str) -> None:
        # The list may have every node, so it is not searched.
        if (holder, name, diff) not in self._diffed:
            self._diffed.add((holder, name, diff))
            self.plan.diffs.setdefault((name, diff), []).append(self.prefix + holder)


def _add_new(table: dict[Any, list[str]], key: object, items: Iterable[str]) -> None:
    for item in items:
        if item not in table.setdefault(key, []):
            table[key].append(item)


def settings_of(provider: Values) -> Values:
    try:
        return mapping(json.loads(provider.get(FOR_PLAN) or provider.get(SETTINGS, "")))
    except ValueError:
        return {}


def shown(value: object) -> str:
    return "(not known yet)" if value == UNKNOWN else str(value)
