"""Declares a cluster's resources, with their properties rendered from its config."""

import copy
import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

import pulumi

from kubewright.components.inputs import ClusterInputs
from kubewright.components.marks import detached, to_input
from kubewright.components.resources import Managed
from kubewright.config.marks import Marked, NotKnownYet, Secret, track
from kubewright.config.schema.cluster import ClusterConfig
from kubewright.config.schema.fields import seconds
from kubewright.config.schema.nodes import Node
from kubewright.model.spec import ClusterSpec
from kubewright.model.state.props import (
    ALWAYS_SECRET,
    ETCD_HOSTS,
    FOR_PLAN,
    MASTERS,
    SCHEMA_VERSION,
    SETTINGS,
    Settings,
)
from kubewright.model.state.record import Record
from kubewright.providers.dynamic import Provider
from kubewright.providers.runtime import engine

T = TypeVar("T")
After = Sequence[pulumi.Resource | pulumi.Output[pulumi.Resource]]
Render = Callable[[ClusterSpec], Record]
Nodes = Callable[[ClusterSpec], Iterable[Node]]

_BATCH = 100
_NOT_RENDERED = {"cluster", "connections", "drift", "expires", "issued", "keyring"}


class ResourceFactory:
    """What every resource of one cluster is declared with."""

    def __init__(self, name: str, inputs: ClusterInputs | None, parent: pulumi.Resource) -> None:
        """Without inputs, for a CA that stands alone."""
        engine.check_program()
        self.name = name
        self.anchor: Managed | None = None
        """The authorities: the first resource, whose id is the cluster's and which goes only when the cluster does."""
        config: dict[str, pulumi.Output[Any]] = {}
        if inputs:
            self.inputs = inputs
            config[SETTINGS] = inputs.output(lambda spec: provider_settings(spec.config))
            config[FOR_PLAN] = pulumi.Output.from_input(inputs.value(lambda spec: _for_plan(spec.config)))
            config[MASTERS] = pulumi.Output.secret(inputs.output(lambda spec: _known_logins(spec, spec.masters)))
            if inputs.draft.config.etcd:
                logins = inputs.output(lambda spec: _known_logins(spec, spec.etcd_members))
                config[ETCD_HOSTS] = pulumi.Output.secret(logins)
        self._provider = pulumi.ProviderResource("pulumi-python", name, config, pulumi.ResourceOptions(parent=parent))
        # So that the provider starts while the rest is rendered. The parent may be waiting for VMs.
        engine.send_declared(parent, 0.1)
        self._pacer = _Pacer()

    @cached_property
    def cluster_id(self) -> pulumi.Output[str]:
        """For a resource that depends on the anchor through others."""
        assert self.anchor
        return detached(self.anchor.id)

    def using(self, inputs: ClusterInputs) -> "ResourceFactory":
        factory = copy.copy(self)
        factory.inputs = inputs
        return factory

    def declare(
        self,
        cls: type[Managed],
        name: str,
        parent: pulumi.Resource,
        render: Render | None = None,
        *,
        reaches: Nodes | None = None,
        after: Any = (),
        protect: bool | None = None,
        **given: Any,
    ) -> Managed:
        """`given` are properties that are not rendered, such as the keyring."""
        props: dict[str, Any] = {"kind": cls.kind, "schemaVersion": SCHEMA_VERSION, **dict.fromkeys(cls.read_back)}
        props |= self._render(cls, render) if render else {}
        props |= {key: value for key, value in given.items() if value is not None}
        if reaches:
            props["connections"] = pulumi.Output.secret(self.inputs.value(lambda it: _logins(it, reaches(it))))
        if self.anchor:
            props.setdefault("cluster", self.anchor.id)
        options = pulumi.ResourceOptions(
            parent=parent,
            provider=self._provider,
            depends_on=after or [],
            protect=protect,
            deleted_with=self.anchor if cls.goes_with_the_cluster else None,
            additional_secret_outputs=list(cls.secret_outputs),
        )
        resource = cls(Provider(), name, props, options)
        # The SDK makes an output of each input, which would keep a copy of every node's files.
        for key in props.keys() - cls.read_back:
            vars(resource).pop(key, None)
        self._pacer.declared(resource)
        return resource

    def _render(self, cls: type[Managed], render: Render) -> dict[str, Any]:
        keys = {str(field.alias) for field in cls.schema.model_fields.values()} - _NOT_RENDERED
        rendered = self.inputs.value(lambda spec: _Properties(track(lambda: render(spec)), keys))
        if isinstance(rendered, _Properties):
            return rendered.values
        return {key: rendered.apply(_Properties.getter(key)) for key in keys}


class _Properties:
    """Keeps Pulumi from looking inside, where one secret or unknown value would make all of them so."""

    def __init__(self, record: Record | Marked, keys: set[str]) -> None:
        values = record.plain() if isinstance(record, Record) else _each_marked(record, keys)
        paths: list[str] = []
        self.values: dict[str, Any] = to_input(values, paths)
        for key in self.values.keys() & ALWAYS_SECRET:
            self.values[key] = pulumi.Output.secret(self.values[key])
        # Each secret file by itself: a secret around more would hide the other files' diffs.
        hosts = self.values.get("hosts")
        for state in hosts.values() if isinstance(hosts, dict) else ():
            if isinstance(state, dict) and (files := state.get("secretFiles")):
                state["secretFiles"] = {path: pulumi.Output.secret(text) for path, text in files.items()}
        if paths := [path for path in paths if path not in ("proxy", "token") and '["secretFiles"]' not in path]:
            self.values["secretPaths"] = sorted(paths)

    @staticmethod
    def getter(key: str) -> Callable[["_Properties"], Any]:
        return lambda properties: properties.values.get(key)


def _each_marked(record: Marked, keys: set[str]) -> dict[str, Any]:
    """Where a renderer read a marked value outside any `derive`."""
    if isinstance(record, Secret):
        return {key: Secret(value) for key, value in record.value.plain().items()}
    return dict.fromkeys(keys - {"secretPaths"}, record)


class _Pacer:
    """A preview holds one batch in memory at a time. An `up` cannot wait: its hosts are installed side by side."""

    def __init__(self) -> None:
        self._count, self._due, self._is_on = 0, _BATCH, pulumi.runtime.is_dry_run()

    def declared(self, last: Managed) -> None:
        self._count += 1
        if self._is_on and self._count == self._due:
            # Each wait costs the SDK time in proportion to all that has been declared, so the batches grow with that.
            batch = max(_BATCH, self._count // 8)
            self._due += batch
            # If it is late, it may be waiting for something that the program has yet to declare.
            self._is_on = engine.send_declared(last, 10 * batch / _BATCH)


def _logins(spec: ClusterSpec, nodes: Iterable[Node]) -> Any:
    return to_input({node.name: track(spec.config.connection(node).dump) for node in nodes})


def _known(values: dict[str, Callable[[], T]]) -> dict[str, T]:
    """For the provider's config. One unknown value there would make every resource preview as changed."""
    found = {}
    for name, read in values.items():
        with suppress(NotKnownYet):
            found[name] = read()
    return found


def _known_logins(spec: ClusterSpec, nodes: Iterable[Node]) -> str:
    return json.dumps(_known({node.name: spec.config.connection(node).dump for node in nodes}))


def provider_settings(config: ClusterConfig) -> str:
    def timeouts() -> dict[str, int]:
        limits = config.timeouts.model_dump() | {"drain": config.drain.timeout}
        return {name: seconds(limit) for name, limit in limits.items()}

    values: dict[str, Callable[[], Any]] = {
        "assets": lambda: config.assets,
        "file_server": lambda: config.downloads.file_server or "",
        "spread": lambda: config.downloads.spread,
        "timeouts": timeouts,
        "drain_force": lambda: config.drain.force,
        "drain_on_upgrade": lambda: config.drain.on_upgrade,
        "max_unavailable": lambda: config.max_unavailable,
        "kubeconfig": lambda: (config.join.kubeconfig or "") if config.join else "",
        "ca_hash": lambda: config.join.ca_cert_hash if config.join else "",
    }
    return Settings(**_known(values)).model_dump_json()


def _for_plan(config: ClusterConfig) -> str | None:
    """Where the settings are secret, the few that `plan` needs."""
    if not isinstance(settings := track(lambda: provider_settings(config)), Secret):
        return None
    whole = Settings.model_validate_json(settings.value)
    kubeconfig = "given" if whole.kubeconfig else ""
    shown = Settings(
        max_unavailable=whole.max_unavailable, drain_on_upgrade=whole.drain_on_upgrade, kubeconfig=kubeconfig
    )
    return shown.model_dump_json()


class Component(pulumi.ComponentResource):
    """A part of a cluster. Its type token is in its resources' URNs, so it may never change."""

    def _register(self, token: str, name: str, factory: ResourceFactory, parent: pulumi.Resource) -> None:
        pulumi.ComponentResource.__init__(self, token, name, None, pulumi.ResourceOptions(parent=parent))
        self._factory = factory

    def _once(self, made: Sequence[pulumi.Resource], read: Callable[[ClusterSpec], T]) -> pulumi.Output[T]:
        """An output that depends on these resources, so that its users are made after them and deleted before."""
        value = self._factory.inputs.output(read)
        return pulumi.Output.all(*(resource.urn for resource in made)).apply(lambda _: value)


def movable(
    opts: pulumi.ResourceOptions | None, cluster: pulumi.Resource, *, listed: bool = False
) -> pulumi.ResourceOptions:
    """For a worker or an add-on. Moving it between the config and a line of its own must not delete it."""
    if listed:
        return pulumi.ResourceOptions(parent=cluster, aliases=[pulumi.Alias(parent=pulumi.ROOT_STACK_RESOURCE)])
    aliases = [] if opts and opts.parent is cluster else [pulumi.Alias(parent=cluster)]
    return pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(aliases=aliases))
