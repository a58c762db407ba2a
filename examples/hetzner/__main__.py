"""Servers from Hetzner Cloud, a cluster on them and a workload in it, all in one `pulumi up`."""

from pathlib import Path
from typing import Any

import pulumi
import pulumi_hcloud as hcloud
import pulumi_kubernetes as k8s
import yaml

from kubewright.components import Cluster

settings = pulumi.Config()
prefix = f"{pulumi.get_project()}-{pulumi.get_stack()}"

key = hcloud.SshKey("admin", public_key=settings.require("publicKey"))
network = hcloud.Network("nodes", ip_range="10.0.0.0/16")
subnet = hcloud.NetworkSubnet(
    "nodes", network_id=network.id.apply(int), type="cloud", network_zone="eu-central", ip_range="10.0.1.0/24"
)
# It filters the public interfaces only. Nodes talk to each other over the private network.
firewall = hcloud.Firewall(
    "admin",
    rules=[
        {"direction": "in", "protocol": "tcp", "port": port, "source_ips": [settings.require("adminRange")]}
        for port in ("22", "6443")
    ],
)


def node(name: str, address: str) -> dict[str, Any]:
    server = hcloud.Server(
        name,
        name=f"{prefix}-{name}",
        server_type=settings.get("serverType", "cx23"),
        image="debian-13",
        location="nbg1",
        ssh_keys=[key.id],
        firewall_ids=[firewall.id.apply(int)],
        networks=[{"subnet_id": subnet.id, "ip": address}],
        # A change to either would put a blank server in the place of a live node.
        opts=pulumi.ResourceOptions(ignore_changes=["image", "sshKeys"]),
    )
    # `host` is an output, so the node is installed after its server is made, and reset before it is deleted.
    return {"name": name, "host": server.ipv4_address, "address": address}


# What decides the assets is in a file, so that `kubewright assets fetch` needs no cloud login.
config = yaml.safe_load(Path("cluster.yaml").read_text(encoding="utf-8"))
config["masters"] = [node("m1", "10.0.1.10")]
config["workers"] = [node(f"w{n}", f"10.0.1.{20 + n}") for n in range(1, settings.get_int("workers", 2) + 1)]
cluster = Cluster(prefix, config)

# Whatever uses the kubeconfig is made once the cluster works, and deleted while it still does.
provider = k8s.Provider("cluster", kubeconfig=cluster.kubeconfig)
labels = {"app": "web"}
k8s.apps.v1.Deployment(
    "web",
    spec={
        "replicas": 2,
        "selector": {"match_labels": labels},
        "template": {
            "metadata": {"labels": labels},
            "spec": {"containers": [{"name": "web", "image": "docker.io/library/nginx:1.28"}]},
        },
    },
    opts=pulumi.ResourceOptions(provider=provider),
)

pulumi.export("kubeconfig", cluster.kubeconfig)
pulumi.export("endpoint", cluster.endpoint)
