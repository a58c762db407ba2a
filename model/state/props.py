"""The properties of each kind of resource. They are stored in state, so a new field needs a default."""

from typing import Any

from kubewright.model.host.drift import RECORDS, Drift, Found
from kubewright.model.host.state import HostState
from kubewright.model.joining.self_joined import JoinEndpoint
from kubewright.model.pki.certificates import AuthorityName
from kubewright.model.roles import Role, StoredRole
from kubewright.model.state.hosts import Candidate, HostAssets, Requirements, Setup
from kubewright.model.state.record import Record
from kubewright.model.state.status import STATUS

SCHEMA_VERSION = 1
ALWAYS_SECRET = ("configDigest", "connections", "hiddenObjects", "keyring", "proxy", "token")
OUTPUTS_ONLY = {STATUS, RECORDS, "secrets", "hostKeys", "unfinished"}
NEVER_COMPARED = OUTPUTS_ONLY | {"__provider", "schemaVersion"}
SETTINGS, FOR_PLAN, MASTERS = "kubewright:settings", "kubewright:settingsForPlan", "kubewright:masters"
ETCD_HOSTS = "kubewright:etcdHosts"
"""These four are the keys of the provider's own config."""
SECRET, UNKNOWN = "[secret]", "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
"""What Pulumi prints in place of a secret, and of a value that a preview does not know."""


def below(path: str, key: str) -> str:
    """A property path, as Pulumi spells it."""
    return f'{path}["{key}"]' if path else key


class Settings(Record):
    """The provider's own config. Unlike a resource's properties, it is current during a delete."""

    assets: str = ""
    file_server: str = ""
    spread: bool = True
    timeouts: dict[str, int] = {}
    drain_force: bool = False
    drain_on_upgrade: bool = True
    max_unavailable: int = 1
    kubeconfig: str = ""
    """The operator's, for somebody else's cluster."""
    ca_hash: str = ""


class Props(Record):
    cluster: str = ""
    """The cluster's random id."""
    connections: dict[str, str] = {}
    """Secret. By node name, so that a delete can reach a node that the config no longer lists."""
    drift: list[Drift] = []
    """What a refresh found wrong that no other property shows. The program never sets it, so it makes a diff."""
    secret_paths: list[str] = []
    """The properties that were rendered from a secret. A provider is not told by Pulumi which values are secret."""

    def found(self, kind: Found) -> bool:
        return any(one.kind is kind for one in self.drift)


class OwnAuthority(Record):
    certificate: str
    key_path: str


class Authorities(Props):
    own: dict[AuthorityName, OwnAuthority] = {}
    rotation: dict[str, str] = {}


class Rotation(Props):
    """The end of a stage: what is left to do once every host has the stage's files."""

    rotation: dict[str, str] = {}
    keyring: str = ""
    """Secret."""


class Generation(Props):
    config_digest: str
    """Secret, since a password in the config could be guessed from it."""


class Template(Props):
    """What a worker's Claim and Node have in common with the others'. See `templates.py`."""

    claim: dict[str, Any] = {}
    node: dict[str, Any] = {}
    ids: dict[str, str]
    """The digest of each."""
    withheld: list[str] = []
    """The paths that are left out of them as secret, and the nodes' secret settings."""
    keyring: str = ""
    """Secret."""


class Guard(Props):
    generation: str = ""


class ExternalCluster(Record):
    """Somebody else's cluster."""

    endpoint: str
    ca_hash: str
    address: str = ""
    kubelet_dir: str


class Preflight(Props):
    nodes: dict[str, Candidate]
    requirements: Requirements
    fixed: dict[str, str]
    only: str = ""
    """The one node to check, for a worker that the program declares by itself. The others are its masters."""
    host_assets: dict[str, HostAssets] = {}
    join_endpoint: JoinEndpoint | None = None
    external_cluster: ExternalCluster | None = None
    token: str = ""
    """Secret."""


class Claim(Props):
    cluster_name: str
    node: str
    ssh_target: str
    setup: Setup = Setup()
    proxy: dict[str, str] = {}
    """Secret. The variables with which the package manager downloads."""
    etcd_only: bool = False


class EtcdHost(Props):
    node: str
    data_dir: str
    groups: list[str] = []
    """Only recorded, for `kubewright roll --group`."""


class Hosts(Props):
    """One part of one or more hosts."""

    hosts: dict[str, HostState]
    addresses: dict[str, str] = {}
    keyring: str = ""
    """Secret."""
    issued: str = ""
    """The day from which the leaves count. The provider sets it."""
    rotation: dict[str, str] = {}
    """The stages of the keys that this part uses. They stand for the keyring, which a preview may not know."""
    versions: dict[str, str] = {}
    """Those whose change is an upgrade for this part."""


class Etcd(Hosts):
    data_dir: str
    snapshots: str = ""
    extra_flags: list[str] = []
    masters: dict[str, str] = {}
    """Their addresses, where etcd has hosts of its own. `connections` then has their logins too."""


class Node(Hosts):
    role: StoredRole = Role.WORKER
    separate_etcd: bool = False
    """Of a master that is no member of etcd."""
    etcd_folders: list[str] = []
    kubelet_dir: str = ""
    removal_hooks: bool = False


class Membership(Props):
    node: str
    labels: dict[str, str] = {}
    taints: list[str] = []
    await_ready: bool = False
    network_agent: str = ""
    """The DaemonSet whose pod on this node is awaited too."""
    groups: list[str] = []
    """Only recorded, for `kubewright roll --group`."""


class Discovery(Props):
    node: str
    external_cluster: ExternalCluster
    token: str
    """Secret."""
    kubernetes: str
    overridden: list[str] = []
    """The kubelet's settings that the config sets, and that are therefore not taken from the cluster."""


class JoinToken(Props):
    pool: str
    revision: int
    settings: str
    servers: list[str]
    """Those that would do. The provider keeps one, for as long as it is among them."""
    keyring: str = ""
    """Secret."""


class Pool(Hosts):
    """`hosts` holds one state, under the pool's name."""

    cluster_name: str
    server: str
    ranges: list[str] = []
    dual_stack: bool = False
    follows: str = ""
    """The API's name, where the hosts keep it on a master themselves."""
    file_server: str
    kubelet_dir: str
    setup: Setup = Setup()
    proxy: dict[str, str] = {}
    """Secret."""
    token: str = ""
    """Secret."""
    lifetime: int
    expires: str = ""
    """The provider sets it."""


class DnsQuery(Record):
    server: str
    name: str


class Upstream(Record):
    """A manifest in the assets, as a preview knows it: its digest, and the settings that it will be edited to hold."""

    name: str
    """Its folder in the assets, such as calico."""
    sha256: str
    images: dict[str, str] = {}
    """Each image as the manifest spells it, to the one to run."""
    bundled: list[str] = []
    """Those of the images to run that the assets hold."""
    kubelet_dir: str = "/var/lib/kubelet"
    pod_ranges: list[str] = []
    encapsulation: str = ""
    mtu: int = 0
    nftables: bool = False
    host_plugins: list[str] = []
    """The CNI plugins that hosts get from the assets."""
    api_host: str = ""
    api_port: int = 0
    """Where the pod network's agents reach the API, if not through its Service."""
    node_port_range: str = ""
    replaces_proxy: bool = False
    operators: int = 0
    tolerated: list[str] = []
    """The keys of taints that must not keep the operators away."""
    version: str = ""
    """Of a manifest whose upgrades are judged."""
    dns_address: str = ""
    cluster_domain: str = ""
    storage_path: str = ""


class Manifests(Props):
    objects: dict[str, str] = {}
    """YAML, by `KIND/NAMESPACE/NAME`."""
    hidden_objects: dict[str, str] = {}
    """Secret. As `objects`, but JSON: Secrets, and CRDs too long to show."""
    digests: dict[str, str] = {}
    """Of those CRDs, so that a preview shows which of them change."""
    upstream: Upstream | None = None
    """A manifest in the assets, whose objects are added."""
    addon: str = ""
    builtin: str = ""
    """Its key in `builtinAddons`."""
    namespace: str = ""
    """Created if it does not exist, and never deleted."""
    delete_data: bool = False
    take_over: bool = False
    spread: int = 0
    """Over how many nodes the pods of its Deployments are to be spread."""
    break_glass: bool = False
    """For the rules that give the ordinary admin its rights."""
    limit: str = ""
    """The key of `timeouts` that bounds the wait for its workloads. Empty for no wait."""
    dns: DnsQuery | None = None
    cluster_info: str = ""
    """The server that `cluster-info` names, if that is among the objects. Its CA comes from the keyring."""
    keyring: str = ""
    """Secret."""
    rotation: dict[str, str] = {}
