"""The three places that a config comes from: typed data, a YAML file, and a stack."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kubewright.model.config import ClusterConfig
from kubewright.model.errors import InputError
from kubewright.model.reading.checking import check
from kubewright.model.reading.document import Document, parse_document
from kubewright.model.reading.report import Finding, refusal
from kubewright.model.reading.text import read_decoded
from kubewright.model.reading.tree import KeyPath

CLUSTER_KEY = "kubewright:cluster"
FILE_KEY = "kubewright:file"
DEFAULT_FILE = "cluster.yaml"

_NOT_A_MAPPING = "must be a mapping with keys such as ssh, masters and workers"


def parse_config(data: Mapping[str, Any], *, base: str | None = None, origin: str = "config") -> ClusterConfig:
    """Check data whose values have their types already. Relative local paths are anchored at `base`."""
    return _checked(None, data, base, origin)


def load_file(path: Path, overlay: Mapping[str, Any] | None = None) -> ClusterConfig:
    """Check a YAML file, with typed data merged over it: mappings merge, and anything else replaces."""
    return load_document(parse_document(read_decoded(path), str(path)), path.parent, overlay)


def load_document(document: Document, folder: Path, overlay: Mapping[str, Any] | None = None) -> ClusterConfig:
    if document.root is None and not overlay:
        raise InputError(f"{document.origin}: is empty; a config lists at least one node under masters")
    if not isinstance(document.root, dict | None):
        raise InputError(f"{document.origin}:1: {_NOT_A_MAPPING}")
    return _checked(document, {} if overlay is None else overlay, folder.as_posix(), CLUSTER_KEY)


def load_stack(cluster: Mapping[str, Any] | None, file: str | None) -> ClusterConfig:
    """From the values of `kubewright:cluster` and `kubewright:file`, in the project's folder."""
    if not isinstance(cluster, Mapping | None):
        raise InputError(f"{CLUSTER_KEY}: {_NOT_A_MAPPING}; to name a file, use {FILE_KEY}")
    if file:
        return load_file(Path(file).expanduser(), cluster)
    if cluster and "masters" in cluster:
        return parse_config(cluster, base=".", origin=CLUSTER_KEY)
    if Path(DEFAULT_FILE).exists():
        return load_file(Path(DEFAULT_FILE), cluster)
    if cluster:
        return parse_config(cluster, base=".", origin=f"{CLUSTER_KEY} (there is no ./{DEFAULT_FILE})")
    raise InputError(
        f"no cluster is configured: there is no ./{DEFAULT_FILE}, and the stack sets neither {CLUSTER_KEY} nor"
        f" {FILE_KEY}.\n  Next: write {DEFAULT_FILE}, or run `pulumi config set {FILE_KEY} FILE`"
    )


def _checked(document: Document | None, typed: Any, base: str | None, origin: str) -> ClusterConfig:
    if not isinstance(typed, Mapping):
        raise InputError(f"{origin}: {_NOT_A_MAPPING}")
    config, problems, hidden = check(_merged(document.root if document else None, typed), base)
    findings: list[Finding] = [(document.origin, *fault) for fault in document.faults] if document else []
    for path, sentence in problems:
        place = (document.origin, document.line(path)) if document and not _sets(typed, path) else (origin, 0)
        findings.append((*place, path[:-1] if path in hidden else path, sentence))
    if findings or config is None:
        raise refusal(findings)
    return config


def _merged(under: Any, over: Any) -> Any:
    if not (isinstance(under, Mapping) and isinstance(over, Mapping)):
        return over
    return {**under, **{key: _merged(under.get(key), value) for key, value in over.items()}}


def _sets(overlay: Any, path: KeyPath) -> bool:
    """Whether the value at a path comes from the overlay, and so has no line in the file."""
    for key in path:
        if not isinstance(overlay, Mapping):
            return True
        if key not in overlay:
            return False
        overlay = overlay[key]
    return bool(path)
