"""Reads what `pulumi preview --json --show-sames` prints.

Any value in a resource's properties may be Pulumi's placeholder for a secret or an unknown one. In their typed form,
such a table or list is empty, and `Step.hides` and `Step.differs` tell that from one that is.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from types import UnionType
from typing import Any, TypeVar, cast, get_args, get_origin

from kubewright.config.reading.tree import mapping
from kubewright.model.host.drift import SENTENCES, Drift, Found, load_drift
from kubewright.model.roles import Role
from kubewright.model.state.differences import differences
from kubewright.model.state.props import NEVER_COMPARED, SECRET, SETTINGS, UNKNOWN, Props
from kubewright.model.state.record import Record
from kubewright.model.state.status import STATUS
from kubewright.model.state.templates import SHARED, TEMPLATE, Templates

_OUR_TYPES = "pulumi-python:dynamic/kubewright:"
_NOISE = re.compile(r"an unhandled error occurred: program exited|(preview|update) failed$")

Values = dict[str, Any]
P = TypeVar("P", bound=Props)
R = TypeVar("R", bound=Record)


def typed(schema: type[R], values: Any) -> R:
    """Not validated, since a placeholder fits few types."""
    fields, values = schema.model_fields.items(), mapping(values)
    given = {name: one for name, one in fields if one.alias in values or one.is_required()}
    converted = {name: _as(one.annotation, values.get(one.alias)) for name, one in given.items()}
    return cast(R, schema.model_construct(**converted))


def _as(annotation: Any, value: Any) -> Any:
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is UnionType:
        return _as(inner[0], value)
    if origin is dict:
        return {key: _as(inner[1], item) for key, item in mapping(value).items()}
    if origin is list:
        return value if isinstance(value, list) else []
    if annotation is Role:
        return Role.ETCD if value == Role.ETCD else Role.MASTER if value else Role.WORKER
    return typed(annotation, value) if isinstance(annotation, type) and issubclass(annotation, Record) else value


def is_hidden(*values: Any) -> bool:
    return any(value in (SECRET, UNKNOWN) for value in values)


def holds(value: Any, placeholder: str) -> bool:
    if isinstance(value, dict | list):
        return any(holds(item, placeholder) for item in (value.values() if isinstance(value, dict) else value))
    return bool(value == placeholder)


def kind_of(resource: Values) -> str:
    """Empty for a resource that is not kubewright's."""
    token = str(resource.get("type", ""))
    if token == "pulumi:providers:pulumi-python" and SETTINGS in mapping(resource.get("inputs")):
        return "settings"
    return token.removeprefix(_OUR_TYPES).lower() if token.startswith(_OUR_TYPES) else ""


def roots(resources: Iterable[Values]) -> set[str]:
    """The URNs of the clusters, and of whatever else has nodes and so a provider of its own."""
    return {one.get("parent", "") for one in resources if kind_of(one) == "settings"}


@dataclass(frozen=True)
class Step:
    """What `up` does to one resource."""

    op: str
    name: str
    kind: str = ""
    token: str = ""
    cluster: str = ""
    """The name of the root that it is below."""
    old: Values = field(default_factory=dict)
    new: Values = field(default_factory=dict)
    stored: Values = field(default_factory=dict)
    """`old` as it was before this preview's refresh. Empty without one."""
    paths: dict[str, str] | None = None
    """The property paths that the provider found changed, each to add, update or delete. It sees into secrets."""
    protects: bool | None = None
    """None where its protection stays as it is."""

    @property
    def unfinished(self) -> bool:
        return bool(self.old.get("unfinished"))

    @property
    def resuming(self) -> list[str]:
        return ["continue a change that the last run left half done"] if self.unfinished else []

    @property
    def drift(self) -> list[Drift]:
        return [Drift(Found.SECRET)] if self.old.get(SENTENCES) == SECRET else load_drift(self.old)

    @property
    def node(self) -> str:
        return self.name.rpartition("/")[2]

    def props(self, schema: type[P]) -> tuple[P, P]:
        """The old and the new. The side that a create or a delete lacks is empty."""
        return typed(schema, self.old | {"drift": self.drift}), typed(schema, self.new)

    def status(self, schema: type[R]) -> R:
        return typed(schema, self.old.get(STATUS))

    def _below(self, keys: Iterable[str]) -> list[Any]:
        sides: list[Any] = [self.old, self.new]
        for key in keys:
            sides = [one if is_hidden(one) else mapping(one).get(key) for one in sides]
        return sides

    def hides(self, *keys: str) -> bool:
        return is_hidden(*self._below(keys))

    def hides_any_of(self, *keys: str) -> bool:
        return holds(self._below(keys), SECRET) or holds(self._below(keys), UNKNOWN)

    def differs(self, *keys: str) -> bool | None:
        """Whether the value below these keys changes. None where only `up` can tell."""
        old, new = self._below(keys)
        if holds(new, UNKNOWN):
            return None if old is not None else True
        if not (holds(old, SECRET) or holds(new, SECRET)) or old is None or new is None:
            return bool(old != new)
        if self.paths is None:
            return None if self.op != "same" else False
        spelt = [keys[0] + "".join(f'["{key}"]' for key in keys[1:count]) for count in range(1, len(keys) + 1)]
        if any(path == spelt[-1] or path.startswith((f"{spelt[-1]}[", f"{spelt[-1]}.")) for path in self.paths):
            return True
        return None if self.paths.keys() & spelt else False

    def changed(self) -> set[str]:
        """The names of the properties that change."""
        if self.paths is not None:
            return {re.split(r"[.\[]", path)[0] for path in self.paths} - NEVER_COMPARED
        return {key for key in {*self.old, *self.new} - NEVER_COMPARED if self.old.get(key) != self.new.get(key)}


@dataclass(frozen=True)
class Preview:
    steps: list[Step]
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, digest: Values) -> "Preview":
        raw = [mapping(step) for step in digest.get("steps") or []]
        states = {step["urn"]: mapping(step.get("newState") or step.get("oldState")) for step in raw}
        stored = {step["urn"]: mapping(step.get("oldState")) for step in raw if step["op"] == "refresh"}
        clusters = roots(states.values())
        templates = Templates()
        for state in (mapping(step.get(side)) for step in raw for side in ("oldState", "newState")):
            if kind_of(state) == TEMPLATE:
                templates.learn(_held(state))
                templates.learn(mapping(state.get("inputs")))
        steps = [
            _whole(_step(step, _cluster_of(step["urn"], states, clusters), stored.get(step["urn"], {})), templates)
            for step in raw
            if step["op"] not in ("refresh", "read") and states[step["urn"]].get("custom")
        ]
        return cls(steps, _messages(digest, "warning"), _messages(digest, "error"))


def _step(raw: Values, cluster: str, stored: Values) -> Step:
    old, new = mapping(raw.get("oldState")), mapping(raw.get("newState"))
    state = new or old
    # A CA that stands alone is no cluster's.
    kind = kind_of(state) if cluster or kind_of(state) != "authorities" else ""
    paths = {path: str(mapping(how).get("kind")) for path, how in mapping(raw.get("detailedDiff")).items()}
    if not kind:
        paths = paths or dict.fromkeys(raw.get("diffReasons") or [], "update")
    return Step(
        op="forget" if raw["op"] == "delete" and old.get("retainOnDelete") else raw["op"],
        name=raw["urn"].split("::", 3)[-1],
        kind=kind,
        token=state.get("type", ""),
        cluster=cluster,
        old=_held(old) if kind else mapping(old.get("inputs")),
        new=mapping(new.get("inputs")),
        stored=_held(stored),
        paths=paths or None,
        protects=bool(new.get("protect")) if old and new and old.get("protect") != new.get("protect") else None,
    )


def _whole(step: Step, templates: Templates) -> Step:
    """With what its template holds, and the changes there."""
    if step.op == "same" or step.kind not in SHARED:
        return step
    old, new, stored = (templates.expand(side, UNKNOWN) for side in (step.old, step.new, step.stored))
    found = (one for key in SHARED[step.kind] for one in differences(key, old.get(key), new.get(key)))
    # Only the provider can tell whether a secret changes.
    paths = {one.path: one.how.lower() for one in found if step.paths and not holds([one.old, one.new], SECRET)}
    return replace(step, old=old, new=new, stored=stored, paths=step.paths and paths | step.paths)


def _held(state: Values) -> Values:
    """Our provider compares with the old outputs. After a failure, only those say what was tried."""
    inputs = mapping(state.get("inputs"))
    return mapping(_masked(mapping(state.get("outputs")) or inputs, inputs))


def _masked(value: Any, like: Any) -> Any:
    if isinstance(value, dict) and like != SECRET:
        return {key: _masked(item, mapping(like).get(key)) for key, item in value.items()}
    return like if holds(like, SECRET) else value


def _cluster_of(urn: str, states: dict[str, Values], clusters: set[str]) -> str:
    while urn in states:
        if urn in clusters:
            return urn.split("::", 3)[-1]
        # A worker or an add-on of the program's own is not below its cluster, but has its provider.
        provider = str(states[urn].get("provider", "")).rpartition("::")[0]
        urn = provider if kind_of(states.get(provider, {})) == "settings" else states[urn].get("parent", "")
    return ""


def _messages(digest: Values, severity: str) -> list[str]:
    found = [
        re.sub(rf"^({severity}: |kubewright: )+", "", str(one.get("message", "")).strip())
        for one in digest.get("diagnostics") or []
        if one.get("severity") == severity
    ]
    return list(dict.fromkeys([text for text in found if not _NOISE.match(text)] or found))
