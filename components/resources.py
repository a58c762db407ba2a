"""The provider-backed resources. Their type tokens and kinds are in state, so none may ever change."""

from typing import Any, ClassVar

import pulumi
from pulumi import dynamic

from kubewright.model.state import props
from kubewright.model.state.status import STATUS
from kubewright.providers.runtime import engine


class Managed(engine.Acyclic, dynamic.Resource):
    kind: ClassVar[str]
    schema: ClassVar[type[props.Props]]
    read_back: ClassVar[tuple[str, ...]] = ()
    """The outputs that the program uses. Each that is declared costs memory, for every node."""
    goes_with_the_cluster: ClassVar[bool] = False
    """A destroy skips it, and so needs no working API."""

    secret_outputs: ClassVar[tuple[str, ...]] = ("secrets", "keyring", "connections", "hiddenObjects", "token")
    """State repeats them for each resource, so the kinds that every node has name only their own."""

    secrets: pulumi.Output[dict[str, str]]
    memory: pulumi.Output[dict[str, Any]]
    issued: pulumi.Output[str]
    hostKeys: pulumi.Output[dict[str, str]]


class Authorities(Managed, module="kubewright", name="Authorities"):
    kind, schema, read_back = "authorities", props.Authorities, ("secrets",)


class Preflight(Managed, module="kubewright", name="Preflight"):
    kind, schema = "preflight", props.Preflight


class Generation(Managed, module="kubewright", name="Generation"):
    kind, schema, read_back = "generation", props.Generation, (STATUS,)


class Template(Managed, module="kubewright", name="Template"):
    kind, schema = "template", props.Template


class Claim(Managed, module="kubewright", name="Claim"):
    kind, schema, read_back = "claim", props.Claim, ("hostKeys",)
    secret_outputs = ("connections",)


class EtcdHost(Managed, module="kubewright", name="EtcdHost"):
    kind, schema, goes_with_the_cluster = "etcdhost", props.EtcdHost, True


class EtcdMembers(Managed, module="kubewright", name="Etcd"):
    kind, schema, read_back = "etcd", props.Etcd, ("issued",)


class Masters(Managed, module="kubewright", name="ControlPlane"):
    kind, schema, read_back = "controlplane", props.Hosts, ("issued",)


class NodeUnits(Managed, module="kubewright", name="Node"):
    kind, schema, read_back = "node", props.Node, ("issued",)
    secret_outputs = ("keyring", "connections")


class Membership(Managed, module="kubewright", name="Membership"):
    kind, schema, goes_with_the_cluster = "membership", props.Membership, True
    secret_outputs = ("connections",)


class Manifests(Managed, module="kubewright", name="Manifests"):
    kind, schema, goes_with_the_cluster = "manifests", props.Manifests, True


class Rotation(Managed, module="kubewright", name="Rotation"):
    kind, schema, goes_with_the_cluster = "rotation", props.Rotation, True


class Discovery(Managed, module="kubewright", name="Introduction"):
    kind, schema, read_back = "introduction", props.Discovery, ("secrets",)


class ExternalMembership(Managed, module="kubewright", name="Enrolment"):
    """Unlike a Membership, it is deleted in a destroy too: that cluster lives on."""

    kind, schema = "enrolment", props.Membership


class JoinToken(Managed, module="kubewright", name="Ticket"):
    kind, schema, read_back = "ticket", props.JoinToken, ("secrets",)


class PoolSecrets(Managed, module="kubewright", name="Pool"):
    kind, schema, goes_with_the_cluster = "pool", props.Pool, True


class Guard(Managed, module="kubewright", name="Guard"):
    kind, schema = "guard", props.Guard
