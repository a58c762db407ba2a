"""The programs and image archives that a blank host will be sent."""

from typing import TYPE_CHECKING

from kubewright.model.record import Record
from kubewright.model.release import Release

if TYPE_CHECKING:
    from kubewright.model.config import ClusterConfig

_CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")


class Stock(Record):
    """Digests for one architecture, each list in the order in which they are needed."""

    masters_only: list[str] = []
    programs: list[str] = []
    images: list[str] = []

    def of(self, *, master: bool) -> list[str]:
        return [*(self.masters_only if master else []), *self.programs, *self.images]


def stock(config: "ClusterConfig", release: Release) -> dict[str, Stock]:
    """By architecture."""
    programs, k8s = release.programs, release.programs["k8s"]
    masters = [*programs["etcd"].values(), *(k8s[name] for name in _CONTROL_PLANE)] if config.masters else []
    runtime = [one for name in ("containerd", "runc", "cni", "crictl") for one in programs.get(name, {}).values()]
    everyone = [k8s["kubectl"], *runtime, k8s["kubelet"], *([] if config.join else [k8s["kube-proxy"]])]
    return {
        architecture: Stock(
            masters_only=[builds[architecture] for builds in masters if architecture in builds],
            programs=[builds[architecture] for builds in everyone if architecture in builds],
            images=[archive.sha256 for archive in release.archives if architecture in archive.architectures],
        )
        for architecture in k8s["kubelet"]
    }
