"""What must hold once a run has been recovered."""

import json

from kubewright.model.host import paths
from support.chaos.marks import ROLLED
from support.lab.stacks import without_packages

KEY_FILES = {
    "kubernetes-ca": paths.CA,
    "etcd-ca": paths.ETCD_CA,
    "front-proxy-ca": f"{paths.PKI}/front-proxy-ca.crt",
    "encryption-key": f"{paths.ETC}/encryption.json",
}


def key_text(ground, key, master="n1"):
    return ground.sh(master, f"cat {KEY_FILES[key]}")


def hosts_are_bare(ground, nodes):
    for node in nodes:
        now, bare = map(without_packages, (ground.snapshot(node), ground.bare[node]))
        assert now == bare, (
            f"{node} is not clean: it has {sorted(now - bare)[:20]}, and lacks {sorted(bare - now)[:20]}"
        )


def packages_are_whole(ground, nodes):
    """dpkg has nothing left to do, and HAProxy's own unit is off."""
    for node in nodes:
        said = ground.sh(node, "ls /var/lib/dpkg/updates; dpkg --audit; systemctl is-enabled haproxy; true")
        assert said == "disabled\n", f"{node}: HAProxy's install was not finished: {said}"


def stack_is_empty(ground):
    state = json.loads(ground.export())["deployment"]
    assert not state.get("resources") and not state.get("pending_operations"), "the stack is not empty"


def verify_passes(verify):
    assert verify.succeeds(), f"the cluster does not work:\n{verify.output}"
    skipped = [line for line in verify.output.splitlines() if line.startswith("skipped") and "one node" not in line]
    assert not skipped, f"verify left checks out: {skipped}"


def nothing_is_left_to_do(preview):
    assert preview.succeeds(), f"it has not converged:\n{preview.output[-3000:]}"
    assert "kept as it was last seen" not in preview.output, "the refresh could not look at a host"


def nodes_are_as_asked(ground, shape):
    nodes = {
        node["metadata"]["name"]: (node["status"]["nodeInfo"]["kubeletVersion"], node["spec"].get("unschedulable"))
        for node in ground.get("nodes")["items"]
    }
    wanted = dict.fromkeys(shape.nodes, (f"v{shape.version}", None))
    assert nodes == wanted, f"the nodes' versions and cordons are {nodes}"


def members_are_as_asked(ground, shape):
    for member in shape.members:
        rows = json.loads(ground.sh(member, "etcdctl member list --write-out=json"))["members"]
        found = {row.get("name"): row.get("isLearner", False) for row in rows}
        assert found == dict.fromkeys(shape.members, False), f"{member} has these members, and learners: {found}"


def boots(ground, shape):
    return {ground.sh(host, "cat /proc/sys/kernel/random/boot_id") for host in shape.hosts}


def hosts_are_rolled(ground, run, old_boots):
    """Only a command that a fault cut short may be run again."""
    most = 2 if run.faults[0].kind in ("power", "disk") else 1
    for host in run.after.hosts:
        times = len(ground.sh(host, f"cat {ROLLED}", check=False).split())
        assert 1 <= times <= most, f"{host} ran the command {times} times"
    assert not (run.reboots and old_boots & boots(ground, run.after)), "a host was not rebooted"


def key_is_replaced(ground, run, old):
    for master in run.after.masters:
        now = key_text(ground, run.key, master)
        assert now != old and now.count("BEGIN") + now.count('"secret"') == 1, f"{master} still has the old {run.key}"


def writes_are_kept(ground, shape):
    """Returns how many there are."""
    names = {f"configmap/{name}" for name in ground.client.acknowledged()}
    for master in shape.masters:
        lost = names - set(ground.kubectl("get", "configmaps", "-o", "name", master=master).split())
        assert not lost, f"{master} lacks {len(lost)} of {len(names)} acknowledged writes: {sorted(lost)[:5]}"
    return len(names)
