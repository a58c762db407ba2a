"""Renders what the nodes have in common, for state to hold once."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import pulumi

from kubewright.components.factory import After, ResourceFactory
from kubewright.components.resources import Managed, Template
from kubewright.components.worker import claim_props, node_props
from kubewright.config.marks import Marked, Secret, track
from kubewright.config.schema.cluster import ClusterConfig
from kubewright.config.schema.nodes import Node
from kubewright.config.schema.section import Section
from kubewright.config.schema.tuning import ExtraFile
from kubewright.model.errors import InputError
from kubewright.model.spec import ClusterSpec
from kubewright.model.state import props
from kubewright.model.state.record import Record
from kubewright.model.state.templates import ADDRESS, NAME, SHARED, digest

_RENDERERS: dict[str, Callable[[ClusterSpec, Node], Record]] = {"claim": claim_props, "node": node_props}
_LAYERED = {"overrides", "extraArgs", "extraFiles", "sysctls"}


def declare_template(
    factory: ResourceFactory, parent: pulumi.Resource, keyring: pulumi.Output[str] | None, after: After
) -> Managed:
    return factory.declare(Template, factory.name, parent, render_template, keyring=keyring, after=after)


def render_template(spec: ClusterSpec) -> props.Template:
    """For a worker with no settings of its own."""
    is_dual = track(lambda: spec.config.network.dual_stack) is True
    node = Node.model_construct(name=NAME, host=ADDRESS, address=f"{ADDRESS},NODE-IPV6" if is_dual else ADDRESS)
    parts: dict[str, Any] = {kind: {} for kind in SHARED}
    withheld = [*_secret_settings(spec.config)]
    for kind, render in _RENDERERS.items():
        # A real node that the config does not suit says so itself.
        with suppress(InputError):
            record = track(partial(render, spec, node))
            values = record.plain() if isinstance(record, Record) else dict.fromkeys(SHARED[kind], record)
            parts[kind] = _public({key: values[key] for key in SHARED[kind] if key in values}, withheld)
    return props.Template(**parts, ids={kind: digest(parts[kind]) for kind in SHARED}, withheld=sorted(withheld))


def _public(table: dict[str, Any], withheld: list[str], path: str = "", *, hidden: bool = False) -> dict[str, Any]:
    """Without what is secret or not known yet."""
    kept = {}
    for key, value in table.items():
        at = props.below(path, key)
        if hidden or isinstance(value, Secret):
            withheld.append(at)
        elif key == "secretFiles" and isinstance(value, dict):
            _public(value, withheld, at, hidden=True)
        elif not isinstance(value, Marked):
            kept[key] = _public(value, withheld, at) if isinstance(value, dict) else value
    return kept


def _secret_settings(config: ClusterConfig) -> Iterator[str]:
    """A value that the template held may become secret in a file that it never had, such as one of a group."""
    layers: dict[str, Section] = {"cluster": config}
    layers |= {f"groups.{name}": group for name, group in config.groups.items()}
    layers |= {f"nodes.{node.name}": node for node in config.nodes}
    for name, layer in layers.items():
        for key, value in layer.as_data().items():
            if key in _LAYERED:
                yield from _secrets_in(value, f"{name}.{key}")


def _secrets_in(value: object, path: str) -> Iterator[str]:
    if isinstance(value, Secret):
        # A mapping is marked as a whole. Its `keys` name a node by its place in the list, which may change.
        yield from {path, *(f"{path}.{key.rpartition('.')[2]}" for key in value.keys)}
    elif isinstance(value, ExtraFile) and value.stored("secret"):
        yield path
    elif isinstance(value, Section | list):
        for key, item in value.as_data().items() if isinstance(value, Section) else enumerate(value):
            yield from _secrets_in(item, f"{path}.{key}")
