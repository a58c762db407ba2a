"""The cluster config. Rules that span several keys are in `rules.py`."""

import re
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    SecretStr,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from kubewright.model.addons import Addons
from kubewright.model.fields import (
    LABEL_KEY,
    LABEL_VALUE,
    Addresses,
    CertificateName,
    DnsName,
    Duration,
    Flags,
    Host,
    Ipv4,
    LabelKey,
    LabelValue,
    LocalPath,
    Port,
    Range,
    Ranges,
    RemotePath,
    Section,
    matching,
)
from kubewright.model.hooks import Hooks
from kubewright.model.joining import Join, PoolName, SelfJoin
from kubewright.model.rotation import Rotation
from kubewright.model.sources import Downloads, ImagePrefix, Images, Versions
from kubewright.model.ssh import Connection, Ssh

UnitName = Literal[
    "etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy", "containerd"
]
_TAINT = rf"{LABEL_KEY}(={LABEL_VALUE})?:(NoSchedule|PreferNoSchedule|NoExecute)"
Taint = Annotated[
    str,
    matching(_TAINT, "a taint such as dedicated=db:NoSchedule (or PreferNoSchedule, NoExecute)"),
    WithJsonSchema({"type": ["string", "object"]}),
]


def _taints_as_text(taints: Any) -> Any:
    def text(taint: Any) -> Any:
        if not isinstance(taint, dict):
            return taint
        value = taint.get("value", "")
        if not {"key", "effect"} <= set(taint) <= {"key", "value", "effect"} or not isinstance(value, str):
            raise ValueError("a taint has key, effect and, if any, a value in quotes")
        return f"{taint['key']}{f'={value}' if value else ''}:{taint['effect']}"

    return [text(taint) for taint in taints] if isinstance(taints, list) else taints


Taints = Annotated[list[Taint], BeforeValidator(_taints_as_text)]


class Overrides(Section):
    """Merged over the generated configs: mappings merge, anything else replaces, and null removes a key."""

    kubelet: dict[str, JsonValue] = {}
    """KubeletConfiguration fields."""
    kube_proxy: dict[str, JsonValue] = {}
    """KubeProxyConfiguration fields."""
    containerd: dict[str, JsonValue] = {}
    """containerd's config.toml as a mapping: format 2 for containerd 1.x, format 3 for 2.x."""


class Node(Section):
    name: Annotated[DnsName, Field(max_length=63)]
    """The node's identity, its Kubernetes name and its hostname."""
    host: Host
    """Where SSH goes."""
    address: Addresses | None = None
    """The node's IP in the cluster; for dual-stack, `IPV4,IPV6`. Default: `host`. Required where that is a name."""
    labels: dict[LabelKey, LabelValue] = {}
    """Labels of the Node."""
    taints: Taints = []
    """Taints of the Node, each as `key=value:Effect` or as `{key, value, effect}`."""
    ssh: Ssh = Ssh()
    """This node's changes to the cluster's `ssh`."""
    overrides: Overrides = Overrides()
    """Applied after the cluster's `overrides`."""

    @property
    def addresses(self) -> list[str]:
        return (self.address or self.host).split(",")

    @property
    def ip(self) -> str:
        return self.addresses[0]


class Pool(Section):
    """Workers that join by themselves. A change to any key but `tokenLifetime` changes the pool's user data."""

    labels: dict[LabelKey, LabelValue] = {}
    """Labels of its Nodes."""
    taints: Taints = []
    """Taints of its Nodes, written as for a listed node."""
    overrides: Overrides = Overrides()
    """Applied after the cluster's `overrides`."""
    token_lifetime: Duration = "7d"
    """How long its user data lets a host join. An `up` in the last third of that time extends it."""
    revision: Annotated[int, Field(ge=1)] = 1
    """Raise it for a new token and new user data: to replace the pool's VMs, or after `kubewright token revoke`."""


class Network(Section):
    cni: Literal["calico", "flannel", "bridge", "none"] = "calico"
    """The pod network. `bridge` needs no image, but all nodes on one segment. `none` leaves it to you."""
    pod_cidr: Ranges = "10.244.0.0/16"
    """The pods' range; for dual-stack, `IPV4,IPV6`. Each node gets a /24 (and a /64) of it."""
    service_cidr: Ranges = "10.96.0.0/12"
    """The Services' range; for dual-stack, `IPV4,IPV6`."""
    cluster_domain: DnsName = "cluster.local"
    """The DNS suffix of Services."""
    node_port_range: Annotated[str, matching(r"\d{1,5}-\d{1,5}", "a port range such as 30000-32767")] = "30000-32767"
    """The ports that NodePort Services may take."""
    proxy_mode: Literal["iptables", "nftables", "ipvs"] = "iptables"
    """How kube-proxy implements Services."""
    mtu: Annotated[int, Field(ge=576, le=65535)] | None = None
    """The MTU of pods' interfaces. Default: derived from the node's interface."""
    encapsulation: Literal["ipip", "vxlan", "none"] | None = None
    """How Calico or flannel carries traffic between nodes. Default: `ipip` for Calico, `vxlan` for flannel."""

    @model_validator(mode="after")
    def _can_encapsulate(self) -> "Network":
        if self.encapsulation and self.cni not in ("calico", "flannel"):
            raise ValueError(f"encapsulation is for calico and flannel, and has no effect with cni: {self.cni}")
        if self.cni == "flannel" and self.encapsulation == "ipip" and self.dual_stack:
            raise ValueError("flannel cannot carry IPv6 over ipip; set encapsulation to vxlan or none")
        return self

    @property
    def tunnel(self) -> str:
        return self.encapsulation or {"calico": "ipip", "flannel": "vxlan"}.get(self.cni, "none")

    @property
    def pod_ranges(self) -> list[str]:
        return self.pod_cidr.split(",")

    @property
    def service_ranges(self) -> list[str]:
        return self.service_cidr.split(",")

    @property
    def dual_stack(self) -> bool:
        return len(self.pod_ranges) > 1


class Api(Section):
    name: DnsName = "apiserver.cluster.local"
    """The name by which nodes reach the API. It is put in their hosts files and needs no DNS record."""
    port: Port = 6443
    """The API servers' port."""
    extra_names: list[CertificateName] = []
    """More DNS names and addresses for the API server's certificate."""
    vip: Ipv4 | None = None
    """A free address on the masters' segment. keepalived keeps it on a healthy master, for clients outside."""
    balancer: CertificateName | None = None
    """The name or address of your own TCP load balancer for the masters. Nodes then use it, and run no HAProxy."""
    balancer_port: Port | None = None
    """Its port. Default: `port`."""

    @model_validator(mode="after")
    def _one_front(self) -> "Api":
        if self.vip and self.balancer:
            raise ValueError("give either vip or balancer")
        if self.balancer_port and not self.balancer:
            raise ValueError("balancerPort needs balancer")
        if self.balancer and "*" in self.balancer:
            raise ValueError("balancer must be one name, not a wildcard")
        return self

    @property
    def front(self) -> str | None:
        return self.vip or self.balancer


class DataDirs(Section):
    """Each must be absent or empty on a new node, because a reset empties it. A disk or a link to one is fine."""

    etcd: RemotePath = "/var/lib/etcd"
    """etcd's data."""
    containerd: RemotePath = "/var/lib/containerd"
    """Images and containers."""
    kubelet: RemotePath = "/var/lib/kubelet"
    """Pods' volumes and the kubelet's state."""
    snapshots: RemotePath = "/var/lib/etcd-snapshots"
    """Scheduled snapshots of etcd."""


class Snapshots(Section):
    every: Duration = "12h"
    """How often each master saves one."""
    keep: Annotated[int, Field(ge=0)] = 4
    """How many each master keeps. 0 saves none."""


class ExtraArgs(Section):
    """Flags as `name: value`. A value replaces ours, but comma-separated lists such as admission plugins add up."""

    api_server: Flags = {}
    """For kube-apiserver."""
    controller_manager: Flags = {}
    """For kube-controller-manager."""
    scheduler: Flags = {}
    """For kube-scheduler."""
    etcd: Flags = {}
    """For etcd."""
    kubelet: Flags = {}
    """For the kubelet."""
    kube_proxy: Flags = {}
    """For kube-proxy."""
    containerd: Flags = {}
    """For containerd."""


class ExtraFile(Section):
    path: RemotePath
    """Where it goes on the host."""
    content: str | None = None
    """Its text."""
    source: LocalPath | None = None
    """A local text file to take it from, in place of `content`."""
    unit: UnitName | None = None
    """The unit that reads it: the file goes where that unit runs, and a change restarts it. Default: every node."""
    mode: Annotated[str, matching(r"0?[0-7]{3}", "a mode such as '0644'")] | None = None
    """Its permissions. Default: 0644, or 0600 for a secret."""
    secret: bool = False
    """Hide the text in previews and encrypt it in state."""

    @model_validator(mode="after")
    def _one_origin(self) -> "ExtraFile":
        if (self.content is None) == (self.source is None):
            raise ValueError("give either content or source")
        return self


class Timeouts(Section):
    unit: Duration = "3m"
    """For a started unit to become healthy."""
    node: Duration = "5m"
    """For a node to register with the API."""
    network: Duration = "10m"
    """For the pod network, and so for nodes to become Ready."""
    dns: Duration = "5m"
    """For cluster DNS to answer."""
    addon: Duration = "10m"
    """For an add-on's workloads to roll out, and for its objects to go when they are deleted."""


class Drain(Section):
    timeout: Duration = "5m"
    """How long pods get to leave a node."""
    force: bool = False
    """After the timeout, delete the pods whatever their disruption budgets say."""
    on_upgrade: bool = True
    """Drain a node before its kubelet or containerd changes version. Upstream requires it for a minor version."""


class Firewall(Section):
    mode: Literal["open", "ignore", "disable"] = "open"
    """Where ufw or firewalld is active: open the cluster's ports, leave it alone, or disable it. A reset undoes it."""
    node_ranges: list[Range] = []
    """The ranges that nodes are in, to which the ports between nodes are opened. Default: each node's /24 (and /64)."""


class AuthorityFiles(Section):
    certificate: LocalPath
    """A PEM file whose first certificate is the CA's. Every preview reads it."""
    key: LocalPath
    """A PEM file with its RSA or ECDSA key, unencrypted. Only the `up` that brings the CA in reads it."""


class Authorities(Section):
    """Existing CAs, in place of new ones. On a live cluster, one changes only as its rotation begins."""

    kubernetes: AuthorityFiles | None = None
    """Signs for the API servers, the kubelets and their clients."""
    etcd: AuthorityFiles | None = None
    """Signs for etcd and its clients."""
    front_proxy: AuthorityFiles | None = None
    """Signs for the API servers as clients of aggregated APIs."""


Check = Literal["system", "cgroups", "kernel", "memory", "disk", "clock", "address", "segment", "ports", "connections"]


def _masters_or_join(schema: dict[str, Any]) -> None:
    schema.pop("required")
    schema["anyOf"] = [{"required": ["masters"]}, {"required": ["join"]}]


class ClusterConfig(Section):
    model_config = ConfigDict(json_schema_extra=_masters_or_join)

    name: Annotated[DnsName, Field(max_length=63)] | None = None
    """The cluster's name in kubeconfigs and in messages. Default: `PROJECT-STACK`."""
    versions: Versions = Versions()
    """The versions to install."""
    assets: LocalPath = Field(default="./assets", validate_default=True)
    """The folder of programs, manifests and images, relative to the config file."""
    downloads: Downloads = Downloads()
    """Where assets are downloaded from."""
    images: Images = Images()
    """Where images are pulled from."""
    image_repository: ImagePrefix | None = None
    """Replaces the registry in every image's name: with `r.example/k8s`, `quay.io/a/b:1` is `r.example/k8s/a/b:1`."""
    ssh: Ssh = Ssh()
    """How to log in to the hosts."""
    proxy: SecretStr = SecretStr("")
    """An HTTP proxy for image pulls and downloads, such as `http://192.0.2.1:3128`. Empty means none."""
    no_proxy: list[Annotated[str, matching(r"[-\w.:/*]+", "a name, suffix, address or range")]] = []
    """Added to NO_PROXY, which already covers the nodes' subnets, both ranges and the cluster domain."""
    network: Network = Network()
    """Pod and Service networking."""
    api: Api = Api()
    """The API endpoint."""
    authorities: Authorities = Authorities()
    """Existing CAs to use. Default: new ones are made."""
    rotation: Rotation = Rotation()
    """The CAs and keys that are being replaced."""
    firewall: Firewall = Firewall()
    """What to do about ufw and firewalld."""
    ignore_checks: list[Check] = []
    """Checks of the hosts whose errors are only warnings, and so do not stop `up`."""
    data_dirs: DataDirs = DataDirs()
    """Where data is kept on the hosts."""
    snapshots: Snapshots = Snapshots()
    """Scheduled snapshots of etcd on the masters."""
    cgroup_driver: Literal["systemd", "cgroupfs"] = "systemd"
    """For both the kubelet and containerd."""
    time_servers: list[Host] = []
    """NTP servers for the host's chrony or systemd-timesyncd. Default: its time settings are left alone."""
    schedule_on_masters: bool | None = None
    """Whether masters take workloads. Default: while there is one master, or no worker."""
    max_unavailable: Annotated[int, Field(ge=1)] = 1
    """How many workers are changed or drained at once."""
    protect: bool = False
    """Once applied, `pulumi destroy` fails before it touches a host."""
    extra_args: ExtraArgs = ExtraArgs()
    """More flags for each component."""
    extra_files: list[ExtraFile] = []
    """More files for the hosts, such as an audit policy."""
    overrides: Overrides = Overrides()
    """Changes to the generated configs on every node."""
    timeouts: Timeouts = Timeouts()
    """The limit of each wait."""
    drain: Drain = Drain()
    """How pods leave a node that is removed or upgraded."""
    hooks: Hooks = Hooks()
    """Your own commands, run on nodes before install, after join and before removal."""
    addons: Addons = {}
    """Your own manifests, kustomize folders and Helm charts, each under a name."""
    pools: dict[PoolName, Pool] = {}
    """Workers that join by themselves from user data, each pool under a name."""
    self_join: SelfJoin = SelfJoin()
    """What nodes that join by themselves may do."""
    join: Join | None = None
    """In place of `masters`: the cluster that the workers join."""
    masters: list[Node]
    """The nodes that run etcd and the control plane. Required without `join`. The order means nothing."""
    workers: list[Node] = []
    """The other nodes. The order means nothing."""

    @model_validator(mode="before")
    @classmethod
    def _workers_only(cls, data: Any) -> Any:
        if not isinstance(data, dict) or data.get("join") is None:
            return data
        network = data.get("network", {})
        return {"masters": [], **data, "network": {"cni": "none", **network} if isinstance(network, dict) else network}

    @field_validator("masters")
    @classmethod
    def _some_master(cls, masters: list[Node], info: ValidationInfo) -> list[Node]:
        # A `join` that was refused is not in `data`.
        if not masters and info.data.get("join", True) is None:
            raise ValueError("must have at least 1 item")
        return masters

    @field_validator("proxy")
    @classmethod
    def _proxy_url(cls, proxy: SecretStr) -> SecretStr:
        url = proxy.get_secret_value()
        if url and not re.fullmatch(r"(https?|socks5h?)://[!-~]+", url):
            raise ValueError("must be a URL such as http://192.0.2.1:3128, or empty")
        return proxy

    @property
    def nodes(self) -> list[Node]:
        return [*self.masters, *self.workers]

    @property
    def balances_locally(self) -> bool:
        return len(self.masters) > 1 and not self.api.balancer

    @property
    def takes_self_joined(self) -> bool:
        return bool(self.pools) or self.self_join.kubeadm

    def connection(self, node: Node) -> Connection:
        return Connection.of(node.name, node.host, self.ssh, node.ssh)
