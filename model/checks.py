"""Judges hosts' facts against what the cluster needs of them. Pure: the facts come from `remote/survey.py`."""

from collections.abc import Iterator
from dataclasses import dataclass

from kubewright.model.facts import Facts
from kubewright.model.requirements import Candidate, Requirements

TOOLS = ["ip", "tar", "gzip", "sha256sum", "base64", "flock", "awk", "find", "unshare", "getent", "timeout"]
FOREIGN_UNITS = {
    "docker": "Docker",
    "containerd": "containerd",
    "crio": "CRI-O",
    "kubelet": "a kubelet",
    "etcd": "etcd",
    "k3s": "k3s",
    "k3s-agent": "k3s",
    "k0scontroller": "k0s",
    "k0sworker": "k0s",
    "rke2-server": "RKE2",
    "rke2-agent": "RKE2",
}
FOREIGN_MARKS = {"/etc/kubernetes/.installed": "k8s-installer", "/etc/kubernetes/kubelet.conf": "another Kubernetes"}


@dataclass(frozen=True)
class Problem:
    node: str
    check: str
    cause: str
    fix: str


def ownership(name: str, facts: Facts, cluster: str | None) -> Iterator[Problem]:
    claim = facts.claim
    if claim and claim.get("cluster") != cluster:
        cause = f"the host is node {claim.get('node')} of another cluster, {claim.get('clusterName')}"
        yield Problem(name, "ownership", cause, "select the stack that built it, or destroy that cluster first")
    elif claim and claim.get("node") != name:
        cause = f"the host is already this cluster's node {claim.get('node')}, and a node cannot be renamed"
        yield Problem(name, "ownership", cause, "remove the old entry, run 'pulumi up', then add the new one")
    elif not claim:
        found = [FOREIGN_MARKS[mark] for mark in facts.marks] + [FOREIGN_UNITS[unit] for unit in facts.units]
        if found:
            cause = f"the host already has {', '.join(dict.fromkeys(found))}, which kubewright did not install"
            yield Problem(name, "ownership", cause, "remove it with the tool that installed it, or use another host")


def judge(name: str, node: Candidate, facts: Facts, needs: Requirements, cluster: str | None) -> Iterator[Problem]:
    if foreign := list(ownership(name, facts, cluster)):
        yield from foreign
        return
    if not facts.systemd:
        yield Problem(name, "system", "the host does not run systemd", "use a host that does")
    if facts.architecture not in needs.assets:
        cause = f"the host is {facts.architecture}, and the assets are for {', '.join(needs.assets)}"
        yield Problem(
            name, "architecture", cause, "add it to downloads.architectures and run 'kubewright assets fetch'"
        )
    if facts.missing_tools:
        yield Problem(name, "tools", f"missing: {', '.join(facts.missing_tools)}", "install them on the host")
    held = [address.partition("/")[0] for address in facts.addresses]
    for address in node.addresses:
        if address not in held:
            cause = f"the host does not hold {address}; it has {', '.join(held) or 'no address'}"
            yield Problem(name, "address", cause, "set this node's 'address' to the one that other nodes reach")
    for path in facts.occupied if not facts.claim else []:
        cause = f"{path} is not empty, and a reset would empty it"
        yield Problem(name, "data", cause, "move its contents away, or choose another folder in dataDirs")


def duplicates(facts: dict[str, Facts]) -> Iterator[Problem]:
    first: dict[str, str] = {}
    for name, found in sorted(facts.items()):
        if (other := first.setdefault(found.identity, name)) != name:
            yield Problem(name, "identity", f"this is the same machine as {other}", "remove one of the two entries")
