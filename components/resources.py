"""Declares the provider-backed resources. Their type tokens are in every URN, so none may ever change."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pulumi
from pulumi import dynamic

from kubewright.components.design import Design
from kubewright.components.pending import Marks
from kubewright.model.fields import seconds
from kubewright.model.nodes import Node
from kubewright.model.props import SCHEMA_VERSION, Settings
from kubewright.model.record import Record
from kubewright.model.render.blueprint import Blueprint
from kubewright.providers import engine
from kubewright.providers.dynamic import MASTERS_KEY, SETTINGS_KEY, Provider


class Managed(engine.Acyclic, dynamic.Resource):
    secrets: pulumi.Output[dict[str, str]]
    issued: pulumi.Output[str]
    hostKeys: pulumi.Output[dict[str, str]]


class Authorities(Managed, module="kubewright", name="Authorities"): ...


class Preflight(Managed, module="kubewright", name="Preflight"): ...


class Claim(Managed, module="kubewright", name="Claim"): ...


class EtcdMembers(Managed, module="kubewright", name="Etcd"): ...


class Masters(Managed, module="kubewright", name="ControlPlane"): ...


class NodeUnits(Managed, module="kubewright", name="Node"): ...


class Membership(Managed, module="kubewright", name="Membership"): ...


class Manifests(Managed, module="kubewright", name="Manifests"): ...


class Rotation(Managed, module="kubewright", name="Rotation"): ...


class Introduction(Managed, module="kubewright", name="Introduction"): ...


class Enrolment(Managed, module="kubewright", name="Enrolment"): ...


class Ticket(Managed, module="kubewright", name="Ticket"): ...


class PoolSecrets(Managed, module="kubewright", name="Pool"): ...


class Guard(Managed, module="kubewright", name="Guard"): ...


# The outputs that the program uses. Each that is declared costs memory, for every node.
_READ_BACK: dict[type[Managed], list[str]] = {
    **{cls: ["secrets"] for cls in (Authorities, Introduction, Ticket)},
    **{cls: ["issued"] for cls in (EtcdMembers, Masters, NodeUnits)},
    Claim: ["hostKeys"],
}

_BATCH = 100

After = Sequence[pulumi.Resource | pulumi.Output[pulumi.Resource]]
Render = Callable[[Blueprint], Record]
Nodes = Callable[[Blueprint], Iterable[Node]]


def _connections(blueprint: Blueprint, nodes: Iterable[Node]) -> dict[str, str]:
    return {node.name: blueprint.config.connection(node).dump() for node in nodes}


def _settings(blueprint: Blueprint, _: Marks) -> str:
    config = blueprint.config
    limits = config.timeouts.model_dump() | {"drain": config.drain.timeout}
    return Settings(
        assets=config.assets,
        file_server=config.downloads.file_server or "",
        spread=config.downloads.spread,
        timeouts={name: seconds(limit) for name, limit in limits.items()},
        drain_force=config.drain.force,
        drain_on_upgrade=config.drain.on_upgrade,
        max_unavailable=config.max_unavailable,
        kubeconfig=(config.join.kubeconfig or "") if config.join else "",
        ca_hash=config.join.ca_cert_hash if config.join else "",
    ).model_dump_json()


class Scope:
    """What every resource of one cluster is declared with."""

    def __init__(self, name: str, design: Design, parent: pulumi.Resource) -> None:
        self.name, self.design = name, design
        self.anchor: Managed | None = None
        """The authorities: the first resource, whose id is the cluster's and which goes only when the cluster does."""
        # One unknown value here would make every resource preview as changed, so stand-ins are left as they are.
        masters = design.value(lambda blueprint, _: json.dumps(_connections(blueprint, blueprint.masters)))
        config = {SETTINGS_KEY: design.value(_settings), MASTERS_KEY: pulumi.Output.secret(masters)}
        self._provider = pulumi.ProviderResource("pulumi-python", name, config, pulumi.ResourceOptions(parent=parent))
        # So that the provider starts while the rest is rendered. The parent may be waiting for VMs.
        engine.send_declared(parent, 0.1)
        self._count, self._is_paced = 0, pulumi.runtime.is_dry_run()

    def declare(
        self,
        cls: type[Managed],
        name: str,
        parent: pulumi.Resource,
        render: Render | None = None,
        *,
        reaches: Nodes | None = None,
        keyring: pulumi.Output[str] | None = None,
        token: pulumi.Output[str] | None = None,
        after: Any = (),
        protect: bool | None = None,
    ) -> Managed:
        props: dict[str, Any] = {"kind": cls._resource_type_name.rpartition(":")[2].lower()}
        props |= {"schemaVersion": SCHEMA_VERSION} | dict.fromkeys(_READ_BACK.get(cls, ()))
        if keyring is not None:
            props["keyring"] = keyring
        if render:
            props |= self.design.render(lambda blueprint: render(blueprint).plain())
        if "hosts" in props:
            props["hosts"] = _hide(props["hosts"])
        if token is not None:
            props["token"] = token
        for key in props.keys() & {"hiddenObjects", "proxy", "token"}:
            props[key] = pulumi.Output.secret(props[key])
        if reaches:
            logins = self.design.render(lambda blueprint: {"all": _connections(blueprint, reaches(blueprint))})
            props["connections"] = pulumi.Output.secret(logins["all"])
        if self.anchor:
            props["cluster"] = self.anchor.id
        options = pulumi.ResourceOptions(
            parent=parent,
            provider=self._provider,
            depends_on=after or [],
            protect=protect,
            # So that a destroy needs no working API.
            deleted_with=self.anchor if cls in (Membership, Manifests, Rotation, PoolSecrets) else None,
            additional_secret_outputs=["secrets", "keyring", "connections", "hiddenObjects", "token"],
        )
        resource = cls(Provider(), name, props, options)
        # The SDK makes an output of each input, which would keep a copy of every node's files.
        for key in props.keys() - _READ_BACK.get(cls, ()):
            vars(resource).pop(key, None)
        self._pace(resource)
        return resource

    def _pace(self, last: Managed) -> None:
        """A preview holds one batch in memory at a time. An `up` cannot wait: its hosts are installed side by side."""
        self._count += 1
        if self._is_paced and self._count % _BATCH == 0:
            # If it is late, it may be waiting for something that the program has yet to declare.
            self._is_paced = engine.send_declared(last, 10)


def _hide(hosts: Any) -> Any:
    """Each secret file by itself: a secret around more would hide the other files' diffs."""
    if isinstance(hosts, pulumi.Output):
        return hosts.apply(_hide)
    for state in hosts.values():
        if files := state.get("secretFiles"):
            state["secretFiles"] = {path: pulumi.Output.secret(text) for path, text in files.items()}
    return hosts


class Component(pulumi.ComponentResource):
    def __init__(self, name: str, parent: pulumi.Resource) -> None:
        super().__init__(f"kubewright:index:{type(self).__name__}", name, None, pulumi.ResourceOptions(parent=parent))
