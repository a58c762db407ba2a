"""Keeps the cluster's templates at hand, so that the kinds see whole properties though state holds only a node's own.

Pulumi hands a resource nothing of another's. So the Template leaves its content here when it is checked, diffed or
read, and that comes first: the program holds the nodes back for it, and state lists it before them.
"""

import difflib
import json
import threading
from collections.abc import Iterable
from typing import Any

from kubewright.model.state.differences import Difference
from kubewright.model.state.templates import KEYRING_ID, OMITS, TEMPLATE, Templates, Values
from kubewright.providers.runtime.kind import known

_READ_WITHIN = 10
"""Seconds after which a refresh is taken to have left the Template out."""


class Sharing:
    def __init__(self) -> None:
        self.templates = Templates()
        self._wanted: dict[str, str] = {}
        self._held: dict[str, str] = {}
        self._read = threading.Event()
        self._has_checked = False
        self._told: set[tuple[str, ...]] = set()

    def checked(self, news: Values) -> Values:
        """The form to store. Masters stay whole, and so does every node in a run that leaves the Template out."""
        self._has_checked = True
        if news["kind"] == TEMPLATE:
            self.templates.learn(news)
            self._wanted = news["ids"]
        id_ = self._wanted.get(news["kind"])
        return self.templates.reduce(news, id_) if id_ and "master" not in news else news

    def diffed(self, olds: Values) -> None:
        if olds["kind"] == TEMPLATE:
            self.templates.learn(olds)
            self._held = olds["ids"]

    def is_at_hand(self, outputs: Values) -> bool:
        """In a refresh, which reads all resources at once: whether what this one refers to is known."""
        if outputs["kind"] == TEMPLATE:
            self.templates.learn(outputs)
            self._read.set()
        elif TEMPLATE in outputs:
            self._read.wait(_READ_WITHIN)
            self._read.set()
        return self.templates.knows(outputs) and self.templates.knows_keyring(outputs)

    def show(self, found: Iterable[Difference], olds: Values, news: Values) -> tuple[dict[str, str], str]:
        """The paths for Pulumi to show, and as text the line diffs that it cannot, since it has only one side."""
        paths, texts, follows = {}, [], self._follows(olds, news)
        for one in found:
            was, now = _holds(olds, one.keys), _holds(news, one.keys)
            can_show = {"ADD": now, "UPDATE": was and now, "DELETE": was and _holds(news, one.keys[:-1])}[one.how]
            if can_show or not known(one.new) or _is_secret(one, olds, news):
                paths[one.path] = one.how
            elif one.path == "keyring":
                paths[KEYRING_ID] = "UPDATE" if KEYRING_ID in olds else "ADD"
            else:
                # With no path at all, Pulumi would show every property.
                paths[TEMPLATE] = "UPDATE"
                texts += self._untold(one, self._unsafe(olds, news)) if was or now or not follows else []
        if (old := olds.get(TEMPLATE)) != (new := news.get(TEMPLATE)):
            paths[TEMPLATE] = Difference((TEMPLATE,), TEMPLATE, old, new).how
        return paths, "\n".join(texts)

    def _follows(self, olds: Values, news: Values) -> bool:
        """Whether all that it takes from its template changes as the Template's own diff shows."""
        is_current = TEMPLATE in olds and olds[TEMPLATE] == self._held.get(olds["kind"]) and TEMPLATE in news
        return is_current and all(olds.get(key) == news.get(key) for key in ("addresses", OMITS))

    def _unsafe(self, olds: Values, news: Values) -> tuple[str, ...]:
        """The signs of the lines not to print: release 0.1 stored whole nodes, and did not list their secrets.

        In a refresh, which checks nothing, the new side is from state too.
        """
        is_listed = {"-": TEMPLATE in olds, "+": TEMPLATE in news or self._has_checked}
        return tuple(sign for sign, listed in is_listed.items() if not listed)

    def _untold(self, one: Difference, unsafe: tuple[str, ...]) -> list[str]:
        """A change that is the same on many nodes is told for the first."""
        if one.new is None:
            lines, changed = [], ["is removed"]
        else:
            lines = list(difflib.unified_diff(_lines(one.old), _lines(one.new), lineterm="", n=2))[2:]
            lines = [f"{line[0]}(not shown)" if line.startswith(unsafe) else line for line in lines]
            changed = [line for line in lines if line.startswith(("+", "-"))]
        if (told := (one.keys[-1], *changed)) in self._told:
            return []
        self._told.add(told)
        body = [f"  {line[0]} {line[1:]}" for line in lines if not line.startswith("@@")]
        return [f"{one.keys[-1]} {'is removed' if one.new is None else 'changes:'}", *body]


def _holds(value: Any, keys: Iterable[str]) -> bool:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value is not None


def _is_secret(one: Difference, *sides: Values) -> bool:
    """Or holds a secret, as a table may."""
    listed = [path for side in sides if isinstance(paths := side.get("secretPaths"), list) for path in paths]
    if any(path.startswith(one.path) or one.path.startswith(path) for path in listed):
        return True
    return one.keys[0] == "hosts" and one.keys[2:3] in ((), ("secretFiles",))


def _lines(value: Any) -> list[str]:
    if value is None:
        return []
    return (value if isinstance(value, str) else json.dumps(value, indent=2, sort_keys=True, default=str)).splitlines()
