"""One master grows to three, which are upgraded, lose one, get new keys and are restored. The tests run in order."""

import base64
import re
import time

import pytest
from support.lab import traffic
from support.lab.masters import API, VIP, WORKER, Masters
from support.lab.ssh_setups import sh
from support.lab.stacks import fault, until
from support.lab.upgrades import NEW, OLD, asking_for_1_35, plan, restarts

from kubewright.lab import conda, files

MASTERS = ("n2", "n3", "n4")
ALL = (*MASTERS, WORKER)
GONE_IN_NEW = {"feature-gates": "PodDisruptionConditions=true"}
PKI = "/etc/kubernetes/pki"


@pytest.fixture(scope="module")
def stack(make_lab):
    stack = Masters(make_lab(nodes=5, kubernetes=OLD))
    for program in (stack.dir / "assets/k8s").glob("kube*"):
        files.link(conda.kubernetes(NEW) / program.name, program.parent / NEW / program.name)
    stack.become("n2")
    stack.set(versions={"kubernetes": OLD}, api={"vip": VIP})
    stack.up()
    with stack.writing():
        stack.start_bystander()
        yield stack


def test_a_member_that_cannot_be_reached_stays_a_learner_and_is_undone(stack):
    assert stack.lab.exec(WORKER, "sh", "-c", "command -v haproxy", check=False).returncode
    sh(stack.lab, "n3", "iptables -I INPUT -p tcp --dport 2380 -j DROP; iptables -I OUTPUT -p tcp --dport 2380 -j DROP")
    stack.become(*MASTERS)
    start = time.time()
    with stack.trying(ignoreChecks=["connections"], timeouts={"unit": "20s"}):
        assert "n3 never got a vote, and is out of etcd again" in stack.up(fails=True)
    sh(stack.lab, "n3", "iptables -F")
    assert stack.longest_pause(start) < 5
    assert [member["name"] for member in stack.status()["etcd"]["members"] if "id" in member] == ["n2"]


def test_one_master_grows_to_three(stack):
    stack.become(*MASTERS)
    stack.up()
    stack.is_whole()
    stack.settled()
    assert stack.run("pulumi", "stack", "output", "endpoint").strip() == f"https://{VIP}:6443"
    assert stack.sh(WORKER, "systemctl is-active kubewright-haproxy haproxy || true").split() == ["active", "inactive"]


def running(stack, unit, nodes=ALL):
    """The version of each node's process, whatever its file is by now."""
    ask = f'"/proc/$(systemctl show --value -p MainPID {unit})/exe" --version'
    return {node: re.search(r"\d+\.\d+\.\d+", stack.sh(node, ask))[0] for node in nodes}


def cordoned(stack):
    return [node["metadata"]["name"] for node in stack.get("nodes")["items"] if node["spec"].get("unschedulable")]


def test_a_skipped_minor_is_refused_from_state_and_from_what_runs(stack):
    before = stack.processes(*ALL)
    with asking_for_1_35(stack):
        assert "1.33.4 to 1.35.0: a minor version cannot be skipped" in stack.preview(fails=True)
        assert "n2: versions: kubernetes cannot go from 1.33.4 to 1.35.0" in stack.up(fails=True)
    assert stack.restarted(before) == set()


def test_an_api_server_that_rejects_a_flag_goes_back_and_so_may_the_config(stack):
    before = stack.processes(*MASTERS[1:], WORKER)
    with stack.trying(versions={"kubernetes": NEW}, extraArgs={"apiServer": GONE_IN_NEW}):
        failed = stack.up(fails=True)
    assert "unrecognized feature gate" in failed and "The previous files are back and running" in failed
    assert set(running(stack, "kube-apiserver", MASTERS).values()) == {OLD}
    for master in MASTERS:
        assert stack.sh(master, "ls /var/lib/etcd-snapshots/before-upgrade-*.db | xargs -n1 etcdutl snapshot status")
    stack.up()
    assert stack.restarted(before) == set()
    assert stack.sh("n4", "find /etc /usr/local -name '*.kubewright-*'") == ""
    stack.settled()


def test_an_upgrade_stops_at_a_bad_node_goes_on_after_a_kill_and_loses_no_request(stack):
    # A drain would stop at a pod that has no controller.
    stack.kubectl("delete", "pod", "bystander")
    traffic.deploy(stack)
    stack.set(versions={"kubernetes": NEW})
    planned, before = plan(stack), stack.processes(*ALL)
    first_pods = {pod["metadata"]["name"] for pod in stack.get("pods", "-l", "app=web")["items"]}
    with traffic.no_request_lost(stack, f"{OLD} to {NEW}", API):
        with stack.trying(extraArgs={"kubelet": GONE_IN_NEW}):
            failed = stack.up(fails=True)
        assert "unrecognized feature gate" in failed and "The previous files are back and running" in failed
        assert set(running(stack, "kube-apiserver", MASTERS).values()) == {NEW}
        assert set(running(stack, "kubelet").values()) == {OLD}
        assert len({node for node, unit in stack.restarted(before) if unit == "kubelet"}) == 1
        assert cordoned(stack) == []
        with stack.trying(versions={"kubernetes": OLD}):
            assert "stay on 1.34" in stack.preview(fails=True)

        stack.up(fails=True, env=fault("kill", "node", "swap files"))
        (cut_off,) = cordoned(stack)
        assert NEW in stack.sh(cut_off, "kubelet --version") and running(stack, "kubelet")[cut_off] == OLD
        stack.run("kubewright", "resume")
    assert set(running(stack, "kubelet").values()) == set(running(stack, "kube-proxy").values()) == {NEW}
    assert cordoned(stack) == []
    assert first_pods.isdisjoint(pod["metadata"]["name"] for pod in stack.get("pods", "-l", "app=web")["items"])
    assert (stack.restarted(before), set(ALL)) == (restarts(planned), set(planned["drains"]))
    assert "The cluster works." in stack.verify()
    stack.preview("--refresh", "--expect-no-changes")
    stack.start_bystander()
    stack.is_whole()


def test_a_removal_that_would_cost_the_quorum_is_refused(stack):
    stack.lab.stop("n2")
    with stack.trying(masters=[stack.node("n2"), stack.node("n3")]):
        assert "If this master is gone for good, remove it from the config" in stack.up(fails=True)
    assert stack.sh("n4", "systemctl is-active etcd") == "active\n"


def test_the_dead_first_master_is_replaced_in_one_up(stack):
    start = time.time()
    stack.become("n5", "n3", "n4")
    assert "n2 was abandoned" in stack.up(env={"KUBEWRIGHT_ABANDON": "n2"})
    print(f"replacing a dead master: writes paused for {stack.longest_pause(start):.1f} s")
    stack.is_whole()
    assert "node/n2" not in stack.kubectl("get", "nodes", "-o", "name")


def as_user(stack, kubeconfig, **options):
    return stack.lab.run("kubectl", "--kubeconfig", kubeconfig, "get", "nodes", check=False, **options)


def test_every_key_is_rotated_across_a_failure_and_no_request_is_lost(stack):
    stack.writer.kill()
    # The lost master's pods are replaced some time after its Node is gone.
    until(lambda: not stack.kubectl("get", "pods", "-A", "--field-selector=spec.nodeName=n2"), 120)
    stack.kubectl("wait", "--for=condition=Ready", "pods", "--all", "-A", "--timeout=90s")
    kept = ["ca.crt", "etcd/ca.crt", "front-proxy-ca.crt", "sa.pub", "../encryption.json"]
    old = {name: stack.sh("n3", f"cat {PKI}/{name}") for name in kept}
    (stack.dir / "old.conf").write_text(stack.lab.run("kubewright", "kubeconfig").stdout)
    old_token = stack.kubectl("create", "token", "default")
    stack.kubectl("create", "secret", "generic", "kept", "--from-literal=word=xylophone")
    lasting = {"name": "lasting", "annotations": {"kubernetes.io/service-account.name": "default"}}
    stack.apply(
        {"apiVersion": "v1", "kind": "Secret", "metadata": lasting, "type": "kubernetes.io/service-account-token"}
    )
    stack.run("kubewright", "backup", "-o", "before")
    pods = stack.kubectl("get", "pods", "-A", "-o=jsonpath={.items[*].status.containerStatuses[*].containerID}")
    assert as_user(stack, "old.conf").returncode == 0

    with traffic.no_request_lost(stack, "rotating every key", API):
        failed = stack.run("kubewright", "rotate", "--hurry", "all", fails=True, env=fault("fail", "node", "confirm"))
        assert "injected fault" in failed and "Stage 2" not in failed
        stack.run("pulumi", "config", "set", "--path", "kubewright:cluster.rotation.kubernetesCa", "reissue")
        assert "the stage trust has not reached every node" in stack.up(fails=True)
        assert "Stage 3 of 3" in stack.run("kubewright", "rotate", "--hurry")
    stack.run("kubewright", "kubeconfig", "--merge")

    for name, text in old.items():
        now = stack.sh("n3", f"cat {PKI}/{name}")
        assert now.count("BEGIN") + now.count('"secret"') == 1 and now != text
    refused = as_user(stack, "old.conf")
    assert refused.returncode and re.search("logged in|provide credentials", refused.stderr)

    def token_works(token):
        arguments = ("--kubeconfig=/dev/null", f"--server={API}", "--insecure-skip-tls-verify", f"--token={token}")
        return not stack.lab.run("kubectl", *arguments, "get", "services", check=False).returncode

    assert not token_works(old_token.strip())
    assert token_works(base64.b64decode(stack.get("secret", "lasting")["data"]["token"]).decode())
    assert stack.get("secret", "kept")["data"] == {"word": "eHlsb3Bob25l"}
    published = stack.get("configmap", "extension-apiserver-authentication", "-n", "kube-system")["data"]
    assert old["ca.crt"] not in published["client-ca-file"]
    assert old["front-proxy-ca.crt"] not in published["requestheader-client-ca-file"]
    assert pods == stack.kubectl("get", "pods", "-A", "-o=jsonpath={.items[*].status.containerStatuses[*].containerID}")
    assert "does not hold" in stack.run("kubewright", "restore", "--force", "before", fails=True)
    assert "The cluster works." in stack.verify()
    assert "rotation" not in (stack.dir / "Pulumi.lab.yaml").read_text()
    stack.preview("--refresh", "--expect-no-changes")
    stack.is_whole()


def test_a_restore_after_the_quorum_is_lost_keeps_the_old_data(stack):
    stack.back_up()
    stack.kubectl("delete", "secret", "saved")
    for name in ("n3", "n4"):
        stack.sh(name, "systemctl stop etcd && rm -r /var/lib/etcd/member")
    stack.restore()
    assert stack.sh("n5", "ls -d /var/lib/etcd/member.before-restore-*/wal")
    assert stack.status()["etcd"]["members"][0]["revision"] > 1_000_000_000
