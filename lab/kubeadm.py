"""Hosts as kubeadm's own documentation sets them up, to try joining with the real kubeadm in either direction."""

from pathlib import Path

from kubewright.lab import cache, conda, files, images
from kubewright.lab.api import Lab
from kubewright.lab.commands import SCRIPTS
from kubewright.lab.programs import Programs, version

_CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
_INBOX = "var/tmp/kubeadm"


def etcd_version() -> str:
    return version(Programs().from_debian("etcd"), "--version")


def archives(kubernetes: str, *, control_plane: bool = False) -> list[Path]:
    """The images that kubeadm would pull, but for pause."""
    binaries = conda.kubernetes(kubernetes)
    wanted = {f"{name}:v{kubernetes}": binaries / name for name in ("kube-proxy", *_CONTROL_PLANE * control_plane)}
    if control_plane:
        wanted[f"etcd:{etcd_version()}-0"] = Programs().from_debian("etcd")

    def archive(name: str, program: Path) -> Path:
        def build(folder: Path) -> None:
            images.component(folder, f"registry.k8s.io/{name}", program)

        return next(cache.entry(f"{program.name}-image", [cache.identity(program)], build, sealed=True).iterdir())

    return [archive(*pair) for pair in wanted.items()]


def prepare(lab: Lab, node: str, kubernetes: str, *, control_plane: bool = False) -> None:
    """Installs containerd, the CNI plugins, the kubelet, kubeadm and kubectl, and imports the images."""
    inbox, assets = lab.root(node) / _INBOX, lab.dir / "assets"
    for name in ("kubeadm", "kubelet", "kubectl"):
        files.link(conda.kubernetes(kubernetes) / name, inbox / name)
    for file in assets.glob("containerd/*"):
        files.link(file, inbox / file.name)
    for file in [*assets.glob("images/*"), *archives(kubernetes, control_plane=control_plane)]:
        files.link(file, inbox / "images" / file.name)
    lab.exec(node, "sh", "-s", f"/{_INBOX}", images.PAUSE, input=(SCRIPTS / "kubeadm-host.sh").read_text())
