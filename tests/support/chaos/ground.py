"""The lab that a round's runs share: hosts with disks of their own, and a client that writes."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from kubewright.config.schema.cluster import NODE_LISTS
from kubewright.lab import conda, files
from kubewright.lab.api import Lab
from kubewright.lab.existing import by_kubeadm
from kubewright.lab.existing.site import Site
from kubewright.model.errors import KubewrightError
from support.chaos.client import Client
from support.chaos.disks import Disk
from support.chaos.rounds import BARE, NEW, OLD
from support.lab.adopting import Adopting
from support.lab.stacks import Stack


class Ground(Stack):
    def __init__(self, size):
        with ExitStack() as undo:
            lab = undo.enter_context(Lab.temporary(size, kubernetes=OLD))
            super().__init__(lab)
            self.disks = {node: Disk(lab.root(node)) for node in lab.nodes}
            for node, disk in self.disks.items():
                undo.callback(disk.unmount)
                undo.callback(lab.stop, node)
            with ThreadPoolExecutor() as pool:
                self.bare = dict(zip(lab.nodes, pool.map(self._prepare, lab.nodes), strict=True))
            for program in list((self.dir / "assets/k8s").glob("kube*")):
                files.link(conda.kubernetes(NEW) / program.name, program.parent / NEW / program.name)
            # A wait that is in vain should not take many minutes to say so.
            self.set(timeouts=dict.fromkeys(("unit", "node", "network", "dns"), "90s"), drain={"timeout": "90s"})
            self.client, self.shape = Client(lab), BARE
            undo.callback(self.client.stop)
            self.close = undo.pop_all().close

    def _prepare(self, node):
        self.lab.stop(node)
        self.disks[node].create()
        self.lab.start(node)
        return self.snapshot(node)

    def ask_for(self, shape):
        lists = {key: [self.node(name) for name in getattr(shape, key)] or None for key in NODE_LISTS}
        self.set(**lists, versions=self.config.get("versions", {}) | {"kubernetes": shape.version})

    def is_up(self):
        """False while a host reboots."""
        with suppress(KubewrightError):
            states = {self.sh(node, "systemctl is-system-running", check=False).strip() for node in self.lab.nodes}
            return states <= {"starting", "running", "degraded"}
        return False

    def build(self, shape):
        """With no fault, for a run that does not follow on from the one before it."""
        self.ask_for(shape)
        if shape.by_kubeadm:
            self.leave_unadopted(shape)
            Adopting(self.lab).adopt()
        else:
            self.up()
        self.client.await_write(60)
        self.shape = shape

    def leave_unadopted(self, shape):
        """A live cluster, and an empty stack."""
        if not shape.by_kubeadm:
            Adopting(self.lab).lose_state()
            return
        self.set(network={"cni": "none"})
        by_kubeadm.install(Site(self.lab, list(shape.masters), list(shape.workers), shape.version))
        for host in shape.hosts:
            self.sh(host, "sync -f /")
        self.client.await_write(60)

    def lose_quorum(self, shape):
        """After a backup. Of several members, the last keeps its data."""
        since = time.time()
        (self.dir / "saved").unlink(missing_ok=True)
        self.run("kubewright", "backup", "-o", "saved")
        for member in shape.members[:-1] or shape.members:
            self.sh(member, "systemctl stop etcd && rm -r /var/lib/etcd/member && sync -f /")
        # Without etcd, one takes a minute to stop.
        for master in shape.masters:
            self.sh(master, "systemctl kill --signal=KILL kube-apiserver", check=False)
        self.client.forget(since)

    def copy_state(self):
        """Returns the environment in which Pulumi uses the copy."""
        copy = shutil.copytree(self.dir / ".lab/state", self.dir / f".lab/state-{time.time_ns()}")
        return {"PULUMI_BACKEND_URL": f"file://{copy}"}
