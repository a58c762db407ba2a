"""What a cluster needs of its hosts, as Preflight and Claim store it."""

from typing import Self

from kubewright.model.roles import Role, StoredRole
from kubewright.model.state.record import Record


class Candidate(Record):
    ssh_target: str
    addresses: list[str]
    role: StoredRole = Role.WORKER
    ports: dict[str, int] = {
        "kubelet": 10250,
        "kubelet health": 10248,
        "kube-proxy health": 10256,
        "kube-proxy metrics": 10249,
    }
    """The TCP ports that it will listen on, by use. State leaves out the default, so that may never change."""
    fails_on_cgroup_v1: bool | None = None
    """None where the kubelet's default holds."""


class Requirements(Record):
    versions: dict[str, str]
    data_dirs: dict[str, str]
    assets: dict[str, list[str]]
    """For each architecture that has every program, the digests that its hosts are sent."""
    cni: str = ""
    proxy_mode: str = ""
    modules: list[str] = []
    network_modules: list[str] = []
    """Those that must be there, but that the kernel loads by itself."""
    builtin_modules: dict[str, str] = {}
    """As those, each with the key in `builtinAddons` that needs it."""
    processor_level: int | None = None
    """Of x86-64, where the pod network has a say. A state from 0.1 has none."""
    sysctls: list[str] = []
    commands: list[str] = []
    firewall: str = "open"
    master_firewall_rules: list[str] = []
    worker_firewall_rules: list[str] = []
    etcd_firewall_rules: list[str] = []
    etcd_commands: list[str] = []
    ignored_checks: list[str] = []

    def of(self, node: Candidate) -> "Requirements":
        """A host of etcd needs nothing that is for pods."""
        if node.role.runs_kubelet:
            return self
        kept = self.model_dump(include={"versions", "data_dirs", "assets", "firewall", "ignored_checks"})
        return Requirements(**kept, commands=self.etcd_commands)

    def folders(self, node: Candidate) -> list[str]:
        return [
            path
            for name, path in self.data_dirs.items()
            if ("etcd" in node.ports if name in ("etcd", "snapshots") else node.role.runs_kubelet)
        ]

    def firewall_rules_of(self, node: Candidate) -> list[str]:
        if node.role is Role.ETCD:
            return self.etcd_firewall_rules
        return self.master_firewall_rules if node.role is Role.MASTER else self.worker_firewall_rules

    def asks_the_same(self, other: Self) -> bool:
        """Whether a host that met `other` need not be checked again."""
        aside = {"master_firewall_rules", "worker_firewall_rules", "ignored_checks", "network_modules"}
        aside |= {"etcd_firewall_rules", "etcd_commands"}
        if other.processor_level is None:
            aside.add("processor_level")
        return self.model_dump(exclude=aside) == other.model_dump(exclude=aside)


class Setup(Record):
    """What is done to a host as soon as it is claimed."""

    commands: list[str] = []
    reset_commands: list[str] = []
    """Installed where they can be had. Without them, a reset leaves something behind until the next boot."""
    firewall: str = "open"
    firewall_rules: list[str] = []


class HostAssets(Record):
    """Digests for one architecture, each list in the order in which they are needed."""

    masters_only: list[str] = []
    programs: list[str] = []
    images: list[str] = []
    etcd_only: list[str] = []
    """Where etcd has hosts of its own."""

    def of(self, role: Role) -> list[str]:
        if role is Role.ETCD:
            return self.etcd_only
        return [*(self.masters_only if role is Role.MASTER else []), *self.programs, *self.images]
