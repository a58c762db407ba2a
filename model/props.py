"""The properties of each kind of resource. They are stored in state, so a new field needs a default."""

from kubewright.model.hoststate import HostState
from kubewright.model.record import Record
from kubewright.model.requirements import Candidate, Requirements

SCHEMA_VERSION = 1


class Settings(Record):
    """The provider's own config. Unlike a resource's properties, it is current during a delete."""

    assets: str = ""
    file_server: str = ""
    timeouts: dict[str, int] = {}
    drain_force: bool = False
    max_unavailable: int = 1


class Props(Record):
    cluster: str = ""
    """The cluster's random id."""
    connections: dict[str, str] = {}
    """Secret. By node name, so that a delete can reach a node that the config no longer lists."""
    drift: list[str] = []
    """What a refresh found wrong that no other property shows. The program never sets it, so it makes a diff."""


class Authorities(Props):
    pass


class Preflight(Props):
    nodes: dict[str, Candidate]
    requirements: Requirements
    fixed: dict[str, str]


class Claim(Props):
    cluster_name: str
    node: str
    place: str


class Hosts(Props):
    """One part of one or more hosts."""

    hosts: dict[str, HostState]
    keyring: str = ""
    """Secret."""
    issued: str = ""
    """The day from which the leaves count. The provider sets it."""


class Etcd(Hosts):
    addresses: dict[str, str]
    data_dir: str
    version: str


class Node(Hosts):
    master: bool = False


class Membership(Props):
    node: str
    labels: dict[str, str] = {}
    taints: list[str] = []
    await_ready: bool = False


class DnsQuery(Record):
    server: str
    name: str


class Manifests(Props):
    objects: dict[str, str] = {}
    """YAML, by `KIND/NAMESPACE/NAME`."""
    break_glass: bool = False
    """For the rules that give the ordinary admin its rights."""
    limit: str = ""
    """The key of `timeouts` that bounds the wait for its workloads. Empty for no wait."""
    dns: DnsQuery | None = None
