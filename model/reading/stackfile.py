"""A `Pulumi.STACK.yaml`, read without Pulumi but with the types that Pulumi would give its values."""

import re
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any

from kubewright.model.config import ClusterConfig
from kubewright.model.errors import InputError
from kubewright.model.reading.checking import check
from kubewright.model.reading.document import Document
from kubewright.model.reading.loading import CLUSTER_KEY, FILE_KEY, load_layers, merged, stack_layers
from kubewright.model.reading.tree import KeyPath, Map, Plain, Seq

_STACK_KEYS = {"config", "encryptionsalt", "encryptedkey", "secretsprovider", "environment"}
# An address also passes as a name, a label or a password, and the rules take these as unknown.
_FIRST_STAND_IN = IPv4Address("240.0.0.1")


def is_stack_file(document: Document) -> bool:
    root = document.root
    return isinstance(root, Map) and "masters" not in root and not _STACK_KEYS.isdisjoint(root)


def load_stack_file(document: Document, folder: Path, *, opaque_secrets: bool) -> ClusterConfig:
    settings = document.root.get("config")
    settings = settings if isinstance(settings, Map) else Map()
    secrets: list[tuple[KeyPath, Any]] = []
    cluster, file = (_typed(settings.get(key), (), None, secrets) for key in (CLUSTER_KEY, FILE_KEY))
    if secrets and not (opaque_secrets and all(path for path, _ in secrets)):
        raise InputError(
            f"{document.origin}: holds encrypted values that only Pulumi can read.\n"
            "  Next: select its stack with `pulumi stack select`, and leave out -f"
        )
    if not isinstance(file, str | None):
        raise InputError(f"{document.origin}:{settings.lines[FILE_KEY]}: {FILE_KEY}: must be a file's name")
    layers, base = stack_layers(Document(document.origin, cluster, document.faults), file, folder)
    if secrets:
        # Where a stand-in does not fit, as for a URL or a port, the key is checked as if it were not there.
        refused = {path for path, _ in check(merged(layers), base)[1]}
        for path, parent in reversed(secrets):
            if path in refused:
                del parent[path[-1]]
                del parent.lines[path[-1]]
    return load_layers(layers, base)


def _typed(value: Any, path: KeyPath, parent: Any, secrets: list[tuple[KeyPath, Any]]) -> Any:
    if isinstance(value, Map):
        if list(value) == ["secure"]:
            secrets.append((path, parent))
            return str(_FIRST_STAND_IN + len(secrets) - 1)
        entries = Map()
        entries.lines = dict(value.lines)
        entries.update({key: _typed(item, (*path, key), entries, secrets) for key, item in value.items()})
        return entries
    if isinstance(value, Seq):
        items = Seq(value.start, value.flow)
        items.lines = list(value.lines)
        items.extend([_typed(item, (*path, index), items, secrets) for index, item in enumerate(value)])
        return items
    if isinstance(value, Plain):
        # Pulumi's parser keeps YAML 1.1's octal numbers, and its underscores between digits.
        digits = Plain(value.replace("_", "")) if re.fullmatch(r"[0-9][0-9_]*", value) else value
        return int(digits, 8) if re.fullmatch(r"0[0-7]{1,20}", digits) else digits.typed()
    return value
