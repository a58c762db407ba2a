"""The versions that go together, and where upstream publishes them."""

from collections.abc import Mapping
from dataclasses import dataclass

DEFAULT_MINOR = "1.35"
KUBERNETES_PROGRAMS = (
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubelet",
    "kube-proxy",
    "kubectl",
)

_COLUMNS = ("kubernetes", "etcd", "containerd", "runc", "cniPlugins", "crictl", "calico", "flannel", "coredns", "pause")
_ROWS = {
    "1.33": ("1.33.11", "3.5.29", "2.2.3", "1.4.2", "1.9.1", "1.33.0", "3.31.5", "0.28.9", "1.12.0", "3.10"),
    "1.34": ("1.34.11", "3.5.33", "2.3.4", "1.4.3", "1.9.1", "1.34.0", "3.31.7", "0.28.9", "1.12.1", "3.10.1"),
    "1.35": ("1.35.8", "3.6.14", "2.3.4", "1.4.3", "1.9.1", "1.35.0", "3.31.7", "0.28.9", "1.12.4", "3.10.1"),
    "1.36": ("1.36.4", "3.6.14", "2.3.4", "1.4.3", "1.9.1", "1.36.0", "3.31.7", "0.28.9", "1.14.2", "3.10.2"),
}
CATALOG: Mapping[str, Mapping[str, str]] = {
    minor: dict(zip(_COLUMNS, row, strict=True)) for minor, row in _ROWS.items()
}

KUBERNETES_SITE = "https://dl.k8s.io"
GITHUB = "https://github.com"


@dataclass(frozen=True)
class Upstream:
    """Patterns of {v}, {arch} and {name}. `file` and `checksums` are relative to the source's base URL."""

    repository: str | None
    """On GitHub; None for Kubernetes' own site."""
    file: str
    checksums: str | None
    """May also use {file}, and {folder} for the folder that the file is in."""
    asset: str
    """Where the file goes in the assets folder."""


_RELEASE = "releases/download/v{v}/"
UPSTREAMS: Mapping[str, Upstream] = {
    "kubernetes": Upstream(None, "release/v{v}/bin/linux/{arch}/{name}", "{file}.sha256", "k8s/v{v}/{arch}/{name}"),
    "etcd": Upstream(
        "etcd-io/etcd",
        _RELEASE + "etcd-v{v}-linux-{arch}.tar.gz",
        "{folder}/SHA256SUMS",
        "etcd/etcd-v{v}-linux-{arch}.tar.gz",
    ),
    # The default tarball needs the glibc of Ubuntu 22.04, which is newer than RHEL 8's.
    "containerd": Upstream(
        "containerd/containerd",
        _RELEASE + "containerd-static-{v}-linux-{arch}.tar.gz",
        "{file}.sha256sum",
        "containerd/containerd-static-{v}-linux-{arch}.tar.gz",
    ),
    "runc": Upstream(
        "opencontainers/runc", _RELEASE + "runc.{arch}", "{folder}/runc.sha256sum", "containerd/v{v}/runc.{arch}"
    ),
    "cniPlugins": Upstream(
        "containernetworking/plugins",
        _RELEASE + "cni-plugins-linux-{arch}-v{v}.tgz",
        "{file}.sha256",
        "containerd/cni-plugins-linux-{arch}-v{v}.tgz",
    ),
    "crictl": Upstream(
        "kubernetes-sigs/cri-tools",
        _RELEASE + "crictl-v{v}-linux-{arch}.tar.gz",
        "{file}.sha256",
        "containerd/crictl-v{v}-linux-{arch}.tar.gz",
    ),
    "calico": Upstream("projectcalico/calico", "raw/v{v}/manifests/calico.yaml", None, "calico/v{v}/calico.yaml"),
    "flannel": Upstream(
        "flannel-io/flannel", "raw/v{v}/Documentation/kube-flannel.yml", None, "flannel/v{v}/kube-flannel.yml"
    ),
    # Here {name} is the platform and the extension, such as linux-x64.tar.gz.
    "pulumi": Upstream(
        "pulumi/pulumi", _RELEASE + "pulumi-v{v}-{name}", "{folder}/pulumi-{v}-checksums.txt", "pulumi-v{v}-{name}"
    ),
}

# Manifests have no checksum file upstream.
MANIFEST_DIGESTS: Mapping[tuple[str, str], str] = {
    ("calico", "3.25.0"): "40d3a8422cba84e080a45b2ac454429386f51230355f7c8888512d121a0351c8",
    ("calico", "3.32.1"): "a1df919d9721cf667accdc3e72848911b0cb25cfab7d2478ad0c996302c95744",
    ("flannel", "0.28.9"): "e875824be2f552b45711dbda91af81b17eb961d00025d914d9fef18fad8f09c0",
}


def minor_of(version: str) -> str:
    return ".".join(version.split(".")[:2])


def matches(version: str, wanted: str) -> bool:
    """Whether X.Y.Z is what X.Y or X.Y.Z asks for."""
    return wanted in (version, minor_of(version))


def numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split("."))


def companions(kubernetes: str) -> Mapping[str, str]:
    """The catalog's row for this version, or the nearest one for a version that the user supplies."""
    minor = numbers(kubernetes)[:2]
    reached = [known for known in CATALOG if numbers(known) <= minor]
    return CATALOG[reached[-1] if reached else next(iter(CATALOG))]


def proxy_image(kubernetes: str) -> str:
    """Only nodes that kubeadm joins run kube-proxy as a pod."""
    return f"registry.k8s.io/kube-proxy:v{kubernetes}"


def images(kubernetes: str) -> dict[str, str]:
    """Upstream's reference for each image that kubewright itself runs."""
    row = companions(kubernetes)
    return {
        "pause": f"registry.k8s.io/pause:{row['pause']}",
        "coredns": f"registry.k8s.io/coredns/coredns:v{row['coredns']}",
        "probe": "docker.io/library/busybox:1.37.0",
    }
