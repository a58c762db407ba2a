"""A cluster, a worker for each machine, an add-on and a CA, composed with other resources' outputs."""

from typing import Any

import pulumi
from pulumi import dynamic

from kubewright.components import Addon, CertificateAuthority, Cluster, Worker


class Inventory(dynamic.ResourceProvider):
    def create(self, props: dict[str, Any]) -> dynamic.CreateResult:
        return dynamic.CreateResult(props["reserved"], props | {"ip": props["reserved"]})


class Machine(dynamic.Resource):
    """A host that exists already. Put your cloud's VM in its place: all that matters is that `ip` is an output."""

    ip: pulumi.Output[str]

    def __init__(self, name: str, reserved: str) -> None:
        super().__init__(Inventory(), name, {"reserved": reserved, "ip": None})


settings = pulumi.Config()
master = Machine("m1", settings.require("master"))
cluster = Cluster(
    "prod",
    {
        "ssh": {"privateKey": settings.require_secret("privateKey")},
        "network": {"cni": "bridge"},
        "overrides": settings.get_object("overrides"),
        "masters": [{"name": "m1", "host": master.ip}],
    },
)

# Taking a name out of this setting drains that node and resets its host, before its machine is deleted.
workers = []
for name, address in settings.require_object("workers").items():
    machine = Machine(name, address)
    options = pulumi.ResourceOptions(depends_on=[machine])
    workers.append(Worker(name, cluster, {"host": machine.ip, "labels": {"tier": "web"}}, options))

greeting = Addon("greeting", cluster, {"manifests": ["greeting.yaml"]}, pulumi.ResourceOptions(depends_on=workers))

# With no cluster of its own: for a service that the cluster's pods call.
internal = CertificateAuthority("internal")
registry = internal.issue("registry", names=["registry.example.com", master.ip])

pulumi.export("kubeconfig", cluster.kubeconfig)
pulumi.export("etcd", cluster.etcd.endpoints)
pulumi.export("dns", cluster.dns.address)
pulumi.export("workers", {worker.name: worker.address for worker in workers})
pulumi.export("objects", greeting.objects)
pulumi.export("internalCa", internal.certificate())
pulumi.export("registry", {"certificate": registry.certificate, "key": registry.key})
