"""The cluster that this folder's tests share: a master and two workers, with a fourth host to spare."""

import os

import pytest
from support.lab.stacks import Stack

# What an operator had on the hosts before: firewall rules, a file where one of ours goes, and data disks.
FURNISH = r"""
iptables -N MINE && iptables -A MINE -s 203.0.113.9 -j DROP && iptables -A INPUT -j MINE
nft 'add table inet mine; add chain inet mine in { type filter hook input priority 5; }'
nft 'add rule inet mine in tcp dport 9 drop'
"""
DISKS = r"""
echo 'runtime-endpoint: mine' >/etc/crictl.yaml
printf '203.0.113.7 no-newline' >>/etc/hosts
mkdir -p /srv/disk1/lost+found /srv/disk2 /srv/volume/inner /srv/inner /var/lib/kubelet
echo precious | tee /srv/volume/data >/srv/inner/data
mount --bind /srv/inner /srv/volume/inner
mount --bind /srv/disk1 /var/lib/kubelet
ln -s /srv/disk2 /var/lib/containerd
"""


@pytest.fixture(scope="package")
def stack():
    # Imported late: this file is also loaded on systems where the lab's modules are not.
    from support.lab.host_setups import use_rust_tools

    from kubewright.lab.api import Lab

    with Lab.temporary(nodes=4) as lab:
        stack = Stack(lab)
        stack.set(workers=[stack.node("n2"), stack.node("n3")])
        stack.set_up_host = lambda node: None
        if os.environ.get("KUBEWRIGHT_LAB_RUST_TOOLS"):
            stack.set_up_host = lambda node: use_rust_tools(lab, node, "admin")
            stack.set(ssh=stack.config["ssh"] | {"user": "admin", "sudoPassword": lab.password})
        for node in lab.nodes:
            stack.set_up_host(node)
        stack.sh("n4", FURNISH + DISKS)
        stack.bare = {node: stack.snapshot(node) for node in lab.nodes}
        stack.first_up = stack.up(env={"KUBEWRIGHT_TRACE": str(stack.dir / "trace")})
        yield stack
