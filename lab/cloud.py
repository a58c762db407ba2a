"""A lab host as a cloud hands one over: with Debian's cloud-init, user data, and no sshd."""

from kubewright.lab import debian, files
from kubewright.lab.api import Lab

_INBOX = "var/tmp/cloud-init"
# With only this source it asks no metadata address. The rest is what the lab sees to, or what a host lacks.
_SETTINGS = """\
datasource_list: [NoCloud]
network: {config: disabled}
growpart: {mode: "off"}
resize_rootfs: false
locale: false
apt: {preserve_sources_list: true}
"""


def boot_with(lab: Lab, node: str, user_data: str, hostname: str) -> None:
    """Returns once the host is up. `cloud-init status --wait` in it waits for the user data to have run."""
    root = lab.root(node)
    for package in debian.missing_packages("cloud-init"):
        files.link(package, root / _INBOX / package.name)
    # Before the package, so that cloud-init never runs without it.
    settings = root / "etc/cloud/cloud.cfg.d/99-lab.cfg"
    settings.parent.mkdir(parents=True)
    settings.write_text(_SETTINGS)
    install = f"apt-get -qq install -y --no-install-recommends -o Dpkg::Options::=--force-unsafe-io /{_INBOX}/*.deb"
    script = f"export DEBIAN_FRONTEND=noninteractive; {install}; dpkg --purge openssh-server; rm -r /{_INBOX}"
    lab.exec(node, "sh", "-ec", script)
    lab.stop(node)
    seed = root / "var/lib/cloud/seed/nocloud"
    seed.mkdir(mode=0o700, parents=True)
    (seed / "meta-data").write_text(f"instance-id: {hostname}\nlocal-hostname: {hostname}\n")
    (seed / "user-data").write_text(user_data)
    lab.start(node)
