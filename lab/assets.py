"""A lab's assets folder: the real programs, packed under upstream's names and in upstream's layout."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kubewright.lab import cache, conda, debian, files, images
from kubewright.lab.archives import ARCH, write_tarball
from kubewright.lab.programs import Programs, version

_KUBERNETES = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy", "kubectl")


def gather(kubernetes: str, programs: Programs) -> dict[str, Path]:
    """Each asset's path within the assets folder, and the cached file to put there."""
    # First and alone, so that a version which does not exist fails before the slow steps.
    binaries = conda.kubernetes(kubernetes)
    found = {f"k8s/{name}": binaries / name for name in _KUBERNETES}
    # For several masters, and for a floating address.
    found |= {f"packages/{file.name}": file for file in debian.missing_packages("haproxy", "keepalived")}
    packers = (_containerd, _runc, _cni_plugins, _crictl, _etcd, _coredns, _pause, _busybox, _flannel, _flannel_plugin)
    with ThreadPoolExecutor() as pool:
        for packed in pool.map(lambda pack: pack(programs), packers):
            found |= packed
    return found


def _packed(name: str, sources: Iterable[Path], build: Callable[[Path], None]) -> dict[str, Path]:
    key = [f"{source.name} {cache.identity(source)}" for source in sources]
    folder = cache.entry(f"{name}-asset", key, build, sealed=True)
    return {str(file.relative_to(folder)): file for file in sorted(folder.glob("*/*"))}


def _containerd(programs: Programs) -> dict[str, Path]:
    members = {f"bin/{name}": programs.from_debian(name) for name in ("containerd", "ctr", "containerd-shim-runc-v2")}

    def build(folder: Path) -> None:
        release = version(members["bin/containerd"], "--version")
        write_tarball(folder / f"containerd/containerd-{release}-linux-{ARCH}.tar.gz", members)

    return _packed("containerd", members.values(), build)


def _runc(programs: Programs) -> dict[str, Path]:
    program = programs.own("runc") or debian.runc()
    return _packed("runc", [program], lambda folder: files.copy(program, folder / f"containerd/runc.{ARCH}"))


def _cni_plugins(programs: Programs) -> dict[str, Path]:
    members = {f"./{name}": file for name, file in programs.cni_plugins().items()}

    def build(folder: Path) -> None:
        own = programs.own("cni/bridge")
        release = version(own) if own else conda.CNI_PLUGINS_VERSION
        write_tarball(folder / f"containerd/cni-plugins-linux-{ARCH}-v{release}.tgz", members)

    return _packed("cni-plugins", members.values(), build)


def _crictl(programs: Programs) -> dict[str, Path]:
    program = programs.own("crictl")
    if program is None:
        return {}

    def build(folder: Path) -> None:
        name = f"containerd/crictl-v{version(program, '--version')}-linux-{ARCH}.tar.gz"
        write_tarball(folder / name, {"crictl": program})

    return _packed("crictl", [program], build)


def _etcd(programs: Programs) -> dict[str, Path]:
    sources = {name: programs.from_debian(name) for name in ("etcd", "etcdctl", "etcdutl")}

    def build(folder: Path) -> None:
        stem = f"etcd-v{version(sources['etcd'], '--version')}-linux-{ARCH}"
        write_tarball(folder / f"etcd/{stem}.tar.gz", {f"{stem}/{name}": file for name, file in sources.items()})

    return _packed("etcd", sources.values(), build)


def _coredns(programs: Programs) -> dict[str, Path]:
    program = programs.coredns()
    return _packed("coredns", [program], lambda folder: images.coredns(folder / "images", program))


def _flannel(programs: Programs) -> dict[str, Path]:
    program = programs.own("flannel")
    if program is None:
        return {}
    return _packed("flannel", [program], lambda folder: images.flannel(folder / "images", program))


def _flannel_plugin(programs: Programs) -> dict[str, Path]:
    program = programs.own("cni/flannel")
    if program is None:
        return {}
    return _packed("flannel-plugin", [program], lambda folder: images.flannel_plugin(folder / "images", program))


def _pause(_: Programs) -> dict[str, Path]:
    program = debian.programs() / "usr/bin/catatonit"
    return _packed("pause", [program], lambda folder: images.pause(folder / "images", program))


def _busybox(_: Programs) -> dict[str, Path]:
    program = debian.programs() / "usr/bin/busybox"
    return _packed("busybox", [program], lambda folder: images.busybox(folder / "images"))
