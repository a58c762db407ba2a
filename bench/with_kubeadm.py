"""kubeadm's side of the comparison, scripted to be as quick as a careful operator would make it.

Each host is sent only its role's files, as one stream over one OpenSSH connection, all hosts at once. `init` starts as
soon as the first master is prepared, and workers join in parallel. The pod network is static, so nothing waits for it.
"""

import gzip
import shlex
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml
import zstandard

from kubewright.bundle.folder.inventory import load_release
from kubewright.config.reading import load_file
from kubewright.lab import DEFAULT_KUBERNETES, files, images, kubeadm
from kubewright.lab.existing.site import network_files

from .site import Run, Site, Span

_ADMIN = "/etc/kubernetes/super-admin.conf"
_CERTIFICATE_KEY = "ab" * 32
_IGNORE = kubeadm.IGNORE_CHECKS
_TOKEN = "abcdef.0123456789abcdef"
# With only a token, `join` needs the controller manager's signature on this, and looks for that every five seconds.
_DISCOVERY = f"kubectl --kubeconfig={_ADMIN} -n kube-public get configmap cluster-info -o jsonpath={{.data.kubeconfig}}"
_AWAIT_PROXIES = (
    "kubectl wait --for=condition=Ready nodes --all --timeout=10m"
    " && kubectl --namespace=kube-system rollout status daemonset/kube-proxy"
)
_DNS = kubeadm.coredns_command("init.yaml")


class Kubeadm:
    name = "kubeadm"

    def __init__(self, site: Site) -> None:
        self._site, self._lab = site, site.lab
        self._folder = self._lab.dir / ".lab/kubeadm"
        for role in ("master", "worker"):
            for name, file in kubeadm.payload(self._lab, DEFAULT_KUBERNETES, control_plane=role == "master").items():
                if "busybox" in name or (role == "worker" and name == "kubectl"):
                    continue
                files.link(file, link := self._folder / role / name)
                # Both installers are given the same assets. The images that only kubeadm needs are the operator's.
                if "zstd" not in site.without and file in kubeadm.archives(DEFAULT_KUBERNETES, control_plane=True):
                    link.with_suffix(".zst").write_bytes(zstandard.compress(gzip.decompress(file.read_bytes())))
                    link.unlink()
        release = load_release(load_file(self._lab.dir / "cluster.yaml"))
        self._dns_tag = release.images["coredns"].rpartition(":")[2]
        self._spans: list[Span] = []
        self._nodes: list[str] = []
        self._join = ""

    def build(self, masters: Sequence[str], workers: Sequence[str]) -> Run:
        first, self._nodes = masters[0], [*masters, *workers]
        # A wiped host has a new key.
        (self._folder / "known_hosts").write_text("")
        cluster = {
            "controlPlaneEndpoint": f"{self._lab.address(first)}:6443",
            "networking": {"podSubnet": "10.244.0.0/16"},
            # As kubewright sets it. A kubelet gets no certificate until all controllers have started.
            "controllerManager": {"extraArgs": [{"name": "kube-api-burst", "value": "200"}]},
            "dns": {"imageTag": self._dns_tag},
        }
        start = {"certificateKey": _CERTIFICATE_KEY, "bootstrapTokens": [{"token": _TOKEN}]}
        config = yaml.safe_dump_all(kubeadm.configuration(self._site.config["overrides"], cluster, start))

        def install() -> list[Span]:
            with ThreadPoolExecutor(2 * len(self._nodes)) as pool:
                prepared = {node: pool.submit(self._prepare, node, node in masters) for node in self._nodes}

                def join(node: str, flags: str = "") -> None:
                    prepared[node].result()
                    self._ssh(node, "kubeadm join", f"{self._join} {_IGNORE} {flags}")

                prepared[first].result()
                init = f"kubeadm init --config=init.yaml {_IGNORE}" + " --upload-certs" * (len(masters) > 1)
                script = f"printf %s {shlex.quote(config)} >init.yaml && {init} >init.log"
                discovery = self._ssh(first, "kubeadm init", f"{script} && {_DISCOVERY}")
                self._join = (
                    f"printf %s {shlex.quote(discovery)} >discovery.conf"
                    f" && kubeadm join --discovery-file=discovery.conf --tls-bootstrap-token={_TOKEN}"
                )
                jobs = [pool.submit(join, node) for node in workers]
                # etcd takes one learner at a time.
                for node in masters[1:]:
                    join(node, f"--control-plane --certificate-key={_CERTIFICATE_KEY}")
                for job in jobs:
                    job.result()
            # Last, as kubewright does. A CoreDNS that starts before its node's kube-proxy stalls for 30 seconds.
            self._ssh(first, "apply manifests", f"export KUBECONFIG={_ADMIN}; {_AWAIT_PROXIES} && {_DNS}")
            return self._spans

        self._spans = []
        return self._site.time(install, _ADMIN, self._nodes)

    def add(self, worker: str) -> Run:
        """With the join command at hand."""

        def install() -> list[Span]:
            self._prepare(worker, False)
            self._ssh(worker, "kubeadm join", f"{self._join} {_IGNORE}")
            return self._spans

        self._spans = []
        self._nodes.append(worker)
        return self._site.time(install, _ADMIN, self._nodes)

    def _prepare(self, node: str, master: bool) -> None:
        inbox, folder = kubeadm.INBOX, self._folder / ("master" if master else "worker")
        self._ssh(node, "upload", f"mkdir -p {inbox} && tar --no-same-owner -xf - -C {inbox}", folder)
        script = shlex.join(["sh", "-c", kubeadm.host_script(), "prepare", inbox, images.PAUSE])
        self._ssh(node, "unpack and import images", " && ".join([script, *self._network(node)]))

    def _network(self, node: str) -> list[str]:
        subnets = {other: f"10.244.{number}.0/24" for number, other in enumerate(self._lab.nodes)}
        contents = network_files(self._lab, node, subnets)
        writes = [f"printf %s {shlex.quote(text)} >{path}" for path, text in contents.items()]
        return ["mkdir -p /etc/cni/net.d", *writes, "ip -batch /etc/site-routes"]

    def _ssh(self, node: str, step: str, script: str, send: Path | None = None) -> str:
        host, port = self._site.ssh[node]
        options = {
            "Ciphers": "aes128-gcm@openssh.com",
            "UserKnownHostsFile": self._folder / "known_hosts",
            "StrictHostKeyChecking": "accept-new",
            "ControlMaster": "auto",
            "ControlPath": self._folder / f"{node}.ssh",
            "ControlPersist": 20,
            "BatchMode": "yes",
        }
        ssh = ["ssh", "-F/dev/null", f"-i{self._lab.key_path}", f"-p{port}"]
        line = shlex.join([*ssh, *(f"-o{key}={value}" for key, value in options.items()), f"root@{host}", script])
        start = time.time()
        done = self._lab.run("sh", "-c", f"tar -chf - -C {shlex.quote(str(send))} . | {line}" if send else line)
        self._spans.append(Span(node, step, start, time.time()))
        return done.stdout.strip()
