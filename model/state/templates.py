"""What the nodes have in common is stored once, in the cluster's Template. A node stores only how it differs.

The Template holds the `SHARED` properties of a worker that has no settings of its own, with nothing secret in them. A
resource names that content by its digest, so it is never joined with any other. The Template also keeps its last few
versions, for the nodes that a failed run did not reach.
"""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from kubewright.model.state import status
from kubewright.model.state.props import SECRET, UNKNOWN, below

Values = dict[str, Any]

SHARED = {"claim": ("setup",), "node": ("hosts", "etcdFolders", "kubeletDir")}
"""By kind."""
NAME, ADDRESS = "NODE-NAME", "NODE-ADDRESS"
"""What a template has for them. A file of the user's that holds these words is stored with each node instead."""
TEMPLATE, KEYRING_ID, OMITS = "template", "keyringId", "omits"
REFERENCES = frozenset({TEMPLATE, KEYRING_ID, OMITS})
SCHEMA_VERSION = 2
"""Of a resource that names a template, so that an earlier release does not take its rest for all of it."""
_FORMER_KEPT = 20


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


class Templates:
    """Those that are known of one cluster."""

    def __init__(self) -> None:
        self._parts: dict[str, Values] = {}
        self._keyrings: dict[str, str] = {}

    def learn(self, held: Mapping[str, Any]) -> None:
        """From the inputs or outputs of the Template."""
        self._parts |= {id_: part for _, id_, part in _versions(held)}
        if isinstance(keyring := held.get("keyring"), str) and keyring not in (SECRET, UNKNOWN):
            self._keyrings[digest(keyring)] = keyring

    def knows(self, stored: Mapping[str, Any]) -> bool:
        return TEMPLATE not in stored or (stored[TEMPLATE] in self._parts and _identity(stored) is not None)

    def knows_keyring(self, stored: Mapping[str, Any]) -> bool:
        return KEYRING_ID not in stored or stored[KEYRING_ID] in self._keyrings

    def reduce(self, values: Values, id_: str) -> Values:
        """The form to store. Each secret stays with the resource, where Pulumi knows to encrypt it."""
        secret, identity = values.get("secretPaths", []), _identity(values)
        if identity is None or not isinstance(secret, list) or "addresses" in secret:
            return values
        shared = {key: values[key] for key in SHARED[values["kind"]] if key in values}
        own, omits = _subtract(shared, _filled(self._parts[id_], identity), secret)
        stored = {key: value for key, value in values.items() if key not in shared} | own
        if isinstance(keyring := values.get("keyring"), str) and digest(keyring) in self._keyrings:
            stored[KEYRING_ID] = digest(stored.pop("keyring"))
        return stored | {TEMPLATE: id_, "schemaVersion": SCHEMA_VERSION} | ({OMITS: omits} if omits else {})

    def expand(self, stored: Values, missing: Any = None) -> Values:
        """The properties as the program gave them. Where the template is not known, a host's state is `missing`."""
        if TEMPLATE not in stored:
            return stored
        keys = SHARED[stored["kind"]]
        values = {key: value for key, value in stored.items() if key not in REFERENCES and key not in keys}
        if keyring := self._keyrings.get(stored.get(KEYRING_ID, "")):
            values["keyring"] = keyring
        if self.knows(stored):
            part = _filled(self._parts[stored[TEMPLATE]], _identity(stored) or {})
            return values | _add(part, {key: stored[key] for key in keys if key in stored}, stored.get(OMITS, []))
        addresses = stored.get("addresses")
        hosts = dict.fromkeys(addresses, missing or {}) if isinstance(addresses, dict) else missing
        return values | ({"hosts": hosts} if hosts else {})


def former(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """The versions for the Template to keep as it changes: each as its difference from the new one, the last first."""
    # What has become secret must not live on in plain text.
    if not {*new.get("withheld", [])} <= {*old.get("withheld", [])}:
        return []
    earlier = [(kind, id_, part) for kind, id_, part in _versions(old) if id_ != new["ids"][kind]]
    return [
        json.dumps([kind, id_, *_subtract(part, new.get(kind, {}))], sort_keys=True)
        for kind, id_, part in earlier[:_FORMER_KEPT]
    ]


def _versions(held: Mapping[str, Any]) -> list[tuple[str, str, Values]]:
    """The kind, id and content of each."""
    ids = held.get("ids")
    found = [(kind, id_, held.get(kind, {})) for kind, id_ in ids.items()] if isinstance(ids, dict) else []
    for kind, id_, own, omits in map(json.loads, status.Template.load(held).former):
        found.append((kind, id_, _add(held.get(kind, {}), own, omits)))
    return found


def _identity(values: Mapping[str, Any]) -> dict[str, str] | None:
    """What fills the template in for this resource. None where that is secret or not known."""
    if values["kind"] != "node":
        return {}
    if not isinstance(addresses := values.get("addresses"), dict):
        return None
    ((name, address),) = addresses.items()
    return {NAME: name, ADDRESS: address}


def _filled(value: Any, words: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {_filled(key, words): _filled(item, words) for key, item in sorted(value.items())}
    if isinstance(value, list):
        return [_filled(item, words) for item in value]
    for word, replacement in words.items() if isinstance(value, str) else ():
        value = value.replace(word, replacement)
    return value


def _subtract(
    whole: Values, base: Values, closed: Collection[str] = (), path: str = ""
) -> tuple[Values, list[list[str]]]:
    """What `whole` has that `base` has not, and the keys that lead to each thing that must be taken out of `base`."""
    own: Values = {}
    omits = [[key] for key in sorted(base.keys() - whole.keys())]
    for key, value in sorted(whole.items()):
        at, are_tables = below(path, key), isinstance(value, dict) and isinstance(base.get(key), dict)
        if are_tables and at not in closed:
            rest, inner = _subtract(value, base[key], closed, at)
            own |= {key: rest} if rest else {}
            omits += [[key, *keys] for keys in inner]
        elif at in closed or value != base.get(key):
            own[key] = value
            omits += [[key]] if are_tables else []
    return own, omits


def _add(base: Values, own: Values, omits: Sequence[Sequence[str]]) -> Values:
    """The reverse of `_subtract`."""
    whole = {key: value for key, value in base.items() if [key] not in omits}
    for key, value in whole.items():
        if isinstance(value, dict) and isinstance(rest := own.get(key, {}), dict):
            whole[key] = _add(value, rest, [keys[1:] for keys in omits if keys[0] == key])
        elif key in own:
            whole[key] = own[key]
    return own | whole
