"""Three hosts run etcd for one master. They fail, are replaced and are restored. The tests run in order."""

import json
import tarfile
import time

import pytest
from support.lab.etcd_hosts import BALANCER, EtcdHosts
from support.lab.ssh_setups import sh
from support.lab.stacks import until

MASTER, MEMBERS, SPARE = "n1", ("n2", "n3", "n4"), "n5"


@pytest.fixture(scope="module")
def stack(make_lab):
    stack = EtcdHosts(make_lab(nodes=5))
    stack.become(MASTER, workers=())
    stack.separate(*MEMBERS)
    stack.set(monitoring={"expose": True})
    assert json.loads(stack.lab.run("kubewright", "precheck", "--json").stdout)["nodes"] == [MASTER, *MEMBERS]
    stack.up()
    with stack.writing():
        stack.start_bystander()
        yield stack


def test_the_hosts_run_etcd_alone_and_the_master_none(stack):
    stack.is_whole()
    assert stack.kubectl("get", "nodes", "-o=name").split() == [f"node/{MASTER}"]
    assert stack.units("n2") == ["etcd", "kubewright-host", "kubewright-metrics", "kubewright-snapshots"]
    assert stack.sh("n2", "ls /usr/local/bin").split() == ["etcd", "etcdctl", "etcdutl"]
    assert stack.sh("n2", "ls /etc/kubernetes/pki").split() == ["etcd", "metrics.crt", "metrics.key"]
    assert BALANCER in stack.units(MASTER) and not stack.sh(MASTER, "ls -d /usr/local/bin/etcd* /var/lib/etcd*; true")
    metrics = ("--kubeconfig=/dev/null", "--certificate-authority=/etc/kubernetes/pki/ca.crt", "--token=none")
    server = f"--server=https://{stack.lab.address('n2')}:10252"
    assert (
        "etcd_server_has_leader 1"
        in stack.lab.exec(MASTER, "kubectl", *metrics, server, "get", "--raw=/metrics").stdout
    )
    report = stack.status()
    assert report["findings"] == [] and report["nodes"]["n2"]["lastSnapshot"]
    assert {name: node["role"] for name, node in report["nodes"].items()} == {MASTER: "master"} | dict.fromkeys(
        MEMBERS, "etcd"
    )
    stack.preview("--refresh", "--expect-no-changes")


def connections(stack, member):
    """From the API server, by way of the balancer. One of them may be a health check."""
    return len(stack.sh(MASTER, f"ss -Htn state established dst {stack.lab.address(member)}:2379").splitlines())


@pytest.mark.parametrize("fault", ["power", "partition from its peers"])
def test_the_api_server_does_not_stall_on_a_member_that_is_lost(stack, fault):
    members = stack.status()["etcd"]
    lost = members["leader"] if fault == "power" else max(MEMBERS, key=lambda name: connections(stack, name))
    assert connections(stack, lost) > 1, "the API server must be using this member"
    cut = "iptables -{0} INPUT -p tcp --dport 2380 -j DROP; iptables -{0} OUTPUT -p tcp --dport 2380 -j DROP"
    running, start = stack.processes(MASTER), time.time()
    stack.lab.stop(lost) if fault == "power" else sh(stack.lab, lost, cut.format("I"))
    try:
        until(lambda: connections(stack, lost) <= 1, 20, 0.2)
        # Each kind has a connection of its own, and a list asks etcd at least for its revision.
        stack.kubectl("get", "all,secrets,leases,roles,serviceaccounts", "-A", "--request-timeout=5s")
        away, pause = time.time() - start, stack.longest_pause(start)
        print(f"{fault}: every kind was read after {away:.1f} s, and writes paused for {pause:.1f} s")
    finally:
        stack.lab.start(lost) if fault == "power" else sh(stack.lab, lost, cut.format("D"))
    until(lambda: all(member["healthy"] for member in stack.status()["etcd"]["members"]), 120, 2)
    assert max(away, pause) < (10 if fault == "power" else 15)
    assert stack.restarted(running) == set()
    stack.is_whole()


def test_what_would_cost_a_host_its_data_is_refused(stack):
    with stack.trying(etcd=[stack.node("n2"), stack.node("n3")], workers=[stack.node("n4")]):
        assert "a host of etcd cannot become a node" in stack.preview(fails=True)
    assert "would end the quorum" in stack.run("kubewright", "wipe", "--yes", "n2", "n3", fails=True)
    assert f"also {MASTER}" in stack.run("kubewright", "wipe", "--yes", *MEMBERS, fails=True)
    assert "No master is left" in stack.run("kubewright", "wipe", MASTER, input="no\n", fails=True)
    assert stack.voters("n2") == list(MEMBERS)


def test_a_dead_host_is_replaced_in_one_up(stack):
    stack.lab.stop("n2")
    assert "n2" in {finding["node"] for finding in stack.status()["findings"]}
    stack.separate("n3", "n4", SPARE)
    before, planned = stack.processes(MASTER, "n3", "n4"), stack.plan()
    assert "n2 was abandoned" in stack.up(env={"KUBEWRIGHT_ABANDON": "n2"})
    assert stack.voters(SPARE) == ["n3", "n4", SPARE]
    assert stack.restarted(before) == {(MASTER, BALANCER)} and planned["restarts"] == {MASTER: [BALANCER]}
    stack.is_whole()


def test_a_roll_reboots_a_member_and_a_bundle_describes_it(stack):
    before = stack.processes("n3", "n4")
    assert "Rolled n3." in stack.run("kubewright", "roll", "--yes", "--reboot", "n3")
    assert {node for node, unit in stack.restarted(before) if unit == "etcd"} == {"n3"}
    stack.is_whole()
    assert "Not collected" not in stack.run("kubewright", "support-bundle", "-o", "bundle.tar.gz", "n3")
    with tarfile.open(stack.dir / "bundle.tar.gz") as bundle:
        (members,) = [one for one in bundle if one.name.endswith("nodes/n3/etcd/members.txt")]
        assert SPARE.encode() in bundle.extractfile(members).read()


def test_a_backup_is_restored_after_the_quorum_is_lost(stack):
    stack.back_up()
    stack.kubectl("delete", "secret", "saved")
    assert "add --force" in stack.run("kubewright", "restore", "saved", fails=True)
    for name in ("n3", "n4"):
        stack.lab.wipe(name)
    stack.restore(env={"KUBEWRIGHT_TRUST": "n3,n4"})
    assert stack.sh(SPARE, "ls -d /var/lib/etcd/member.before-restore-*/wal")


def test_the_ca_of_etcd_and_the_encryption_key_are_rotated(stack):
    key_name = "etcdctl get /registry/secrets/default/saved | grep -aoE 'k8s:enc:[a-z]+:v1:[^:]+'"
    files = f"cat /etc/kubernetes/pki/etcd/ca.crt; {key_name}"
    before = stack.sh("n3", files).splitlines()
    stack.run("kubewright", "rotate", "--hurry", "etcd-ca", "encryption-key")
    after = stack.sh("n3", files).splitlines()
    assert before[1] != after[1] and before[-1] != after[-1] and "".join(after).count("BEGIN") == 1
    assert stack.get("secret", "saved")["data"] == {"word": "eHlsb3Bob25l"}
    stack.is_whole()


def test_a_destroy_resets_them(stack):
    stack.destroy()
    assert all(map(stack.is_blank, (MASTER, *stack.names)))
