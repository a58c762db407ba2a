"""Three masters and two workers are changed, repaired and renewed. The tests share them, and run in order."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from support.lab.masters import API, VIP
from support.lab.stacks import Stack, until
from support.lab.upgrades import NEW, asking_for_1_35, plan, restarts

from kubewright.model.host.state import HostState, materialise
from kubewright.model.pki.certificates import Leaf
from kubewright.model.pki.keyring import Keyring
from kubewright.model.state.templates import Templates

MASTERS, WORKERS = ("n1", "n2", "n3"), ("n4", "n5")
ALL = (*MASTERS, *WORKERS)
PKI = "/etc/kubernetes/pki"


@pytest.fixture(scope="module")
def stack(make_lab):
    stack = Stack(make_lab(nodes=5, masters=3, kubernetes=NEW))
    stack.set(api={"vip": VIP}, network={"cni": "bridge", "serviceCidr": "10.60.0.0/16"})
    stack.up()
    return stack


def days_ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).date().isoformat()


def keyring_of(outputs):
    return Keyring.model_validate_json(json.loads(outputs["keyring"]["plaintext"]))


def test_cgroup_v1_is_found_on_every_node_before_any_is_touched(stack):
    if stack.sh("n1", "stat -fc %T /sys/fs/cgroup") == "cgroup2fs\n":
        pytest.skip("the hosts have cgroup v2")
    before = stack.processes(*ALL)
    with asking_for_1_35(stack):
        refused = stack.up(fails=True)
    assert set(re.findall(r"(n\d): cgroups: the host uses cgroup v1, on which kubelet 1.35.0", refused)) == set(ALL)
    assert stack.restarted(before) == set()


def test_a_half_done_change_is_taken_back(stack):
    """n4's units start and call themselves healthy, but its Node is no longer Ready."""
    configs = {node: stack.sh(node, "cat /etc/kubernetes/kubelet.yaml") for node in ALL}
    fewer = {"kubelet": {"maxPods": 100}}
    # containerd finds no network config there.
    cri = next(iter(stack.config["overrides"]["containerd"]["plugins"]))
    unplugged = {"containerd": {"plugins": {cri: {"cni": {"conf_dir": "/etc/cni/none"}}}}}
    masters = [stack.node("n1", overrides=fewer), stack.node("n2"), stack.node("n3")]
    workers = [stack.node("n4", overrides=unplugged | fewer), stack.node("n5")]
    with stack.trying(masters=masters, workers=workers, timeouts={"node": "15s", "unit": "40s"}):
        failed = stack.up(fails=True)
    assert "n4: wait for Ready" in failed and "The previous files are back and running" in failed
    assert "maxPods: 100" in stack.sh("n1", "cat /etc/kubernetes/kubelet.yaml")
    before = stack.processes(*ALL)
    stack.up()
    assert stack.restarted(before) == {("n1", "kubelet")}
    assert {node: stack.sh(node, "cat /etc/kubernetes/kubelet.yaml") for node in ALL} == configs


def test_a_kubelet_that_has_renewed_its_certificate_is_no_drift(stack):
    """It is handed one that is about to end, as its own would be after eleven months."""
    resources = json.loads(stack.export("--show-secrets"))["deployment"]["resources"]
    keyring = next(keyring_of(one["outputs"]) for one in resources if one["type"].endswith(":Template"))
    pair = keyring.issue(Leaf(subject="system:node:n4", group="system:nodes"), "n4", days_ago(350))
    store, current = "/var/lib/kubelet/pki", "kubelet-client-current.pem"
    hand_over = f"cd {store} && cat >kubelet-client-old.pem && ln -sf {store}/kubelet-client-old.pem {current}"
    stack.sh("n4", f"{hand_over} && systemctl restart kubelet", input=pair.certificate + pair.key)
    until(lambda: pair.certificate not in stack.sh("n4", f"cat {store}/{current}"))
    assert "Approved,Issued" in stack.kubectl("get", "csr")
    stack.preview("--refresh", "--expect-no-changes")


def test_each_kind_of_drift_is_shown_and_repaired(stack):
    pod_range = stack.get("node", "n4")["spec"]["podCIDR"]
    # A kubelet that is still starting would bring its Node back.
    log = "journalctl -o short-precise _SYSTEMD_INVOCATION_ID=$(systemctl show --value -p InvocationID kubelet)"
    until(lambda: "Successfully registered node" in stack.sh("n4", log))
    stack.sh("n1", "echo '# by hand' >>/etc/systemd/system/kube-scheduler.service")
    stack.sh("n2", "cp --remove-destination /bin/true /usr/local/bin/kube-proxy")
    stack.sh("n3", "systemctl stop kube-controller-manager")
    stack.kubectl("delete", "node", "n4")
    stack.kubectl("delete", "service", "kube-dns", "-n", "kube-system")
    stack.lab.wipe("n5")
    stack.refresh(env={"KUBEWRIGHT_TRUST": "n5"})
    assert "node/n4" not in stack.kubectl("get", "nodes", "-o=name"), stack.sh("n4", "journalctl -u kubelet -n 60")
    shown = stack.preview()
    assert re.search(r"- +# by hand", shown)
    for note in (
        "n2: /usr/local/bin/kube-proxy was replaced",
        "n3: kube-controller-manager is not running",
        "the Node does not exist",
        "Service/kube-system/kube-dns was deleted",
        "n5: the host is blank",
    ):
        assert note in shown
    before = stack.processes(*MASTERS)
    stack.up()
    assert stack.restarted(before) == {("n1", "kube-scheduler"), ("n2", "kube-proxy")}
    assert stack.sh("n3", "systemctl is-active kube-controller-manager") == "active\n"
    node = stack.get("node", "n4")
    assert (node["spec"]["podCIDR"], node["metadata"]["labels"]["kubernetes.io/hostname"]) == (pod_range, "n4")
    assert "The cluster works." in stack.verify()
    stack.preview("--refresh", "--expect-no-changes")


def test_a_host_that_does_not_answer_is_reported_and_kept(stack):
    stack.sh("n5", "systemctl stop ssh")
    try:
        assert re.search(r"kept as it was last seen: n5", stack.refresh())
    finally:
        stack.sh("n5", "systemctl start ssh")
    stack.settled()


def test_aggregated_apis_are_told_to_trust_the_front_proxy(stack):
    published = stack.get("configmap", "extension-apiserver-authentication", "-n", "kube-system")["data"]
    assert published["requestheader-client-ca-file"] == stack.sh("n1", f"cat {PKI}/front-proxy-ca.crt")
    assert json.loads(published["requestheader-allowed-names"]) == ["front-proxy-client"]
    curl = f"curl -s --cacert {PKI}/ca.crt --cert {PKI}/front-proxy-client.crt --key {PKI}/front-proxy-client.key"
    assert 'User \\"someone\\"' in stack.sh("n1", f"{curl} -H 'X-Remote-User: someone' {API}/api/v1/nodes")


def test_a_stage_is_previewed_cannot_be_skipped_and_can_be_taken_back(stack):
    with stack.trying(rotation={"kubernetesCa": "reissue"}):
        assert "set it to trust" in stack.preview(fails=True)
    with stack.trying(rotation={"frontProxyCa": "trust"}):
        assert re.search(r'\+ +frontProxyCa *: "trust"', stack.preview())
        planned, before = plan(stack), stack.processes(*ALL)
        stack.up()
        assert stack.restarted(before) == restarts(planned) == {(node, "kube-apiserver") for node in MASTERS}
        stack.settled()
        assert "is set in" in stack.run("kubewright", "rotate", "all", fails=True)
    stack.up()
    assert stack.sh("n1", f"grep -c BEGIN {PKI}/front-proxy-ca.crt") == "1\n"


@pytest.mark.xfail(strict=True, reason="only the end of a rotation's stage, or a restore, prunes the published CAs")
def test_a_ca_that_was_called_off_is_no_longer_published(stack):
    published = stack.get("configmap", "extension-apiserver-authentication", "-n", "kube-system")["data"]
    assert published["requestheader-client-ca-file"] == stack.sh("n1", f"cat {PKI}/front-proxy-ca.crt")


def age_by_400_days(stack):
    """Makes state and hosts what they would be had the last `up` been then. Lab hosts cannot set their clock."""
    day = days_ago(400)
    state = json.loads(stack.export("--show-secrets"))
    resources, templates = state["deployment"]["resources"], Templates()
    shared = next(one["outputs"] for one in resources if one["type"].endswith(":Template"))
    templates.learn(shared)
    for resource in resources:
        if not (outputs := resource.get("outputs", {})).get("issued"):
            continue
        outputs["issued"] = resource["inputs"]["issued"] = day
        keyring = keyring_of(outputs if "keyring" in outputs else shared)
        for node, part in templates.expand(outputs)["hosts"].items():
            leaves = HostState.model_validate({"certificates": part["certificates"]})
            for path, file in materialise(leaves, keyring, node, day, "").items():
                stack.lab.exec(node, "tee", path, input=file.content.decode())
    (stack.dir / "aged.json").write_text(json.dumps(state))
    stack.run("pulumi", "stack", "import", "--file", "aged.json")
    for node in ALL:
        stack.sh(node, "systemctl restart --no-block 'kube-*.service' 'etcd*.service' kubelet")


def test_certificates_that_have_expired_are_renewed_with_the_api_down(stack):
    age_by_400_days(stack)
    until(lambda: all(stack.lab.exec(n, "kubectl", "get", "--raw=/version", check=False).returncode for n in MASTERS))
    stack.set(api={"vip": VIP, "extraNames": ["later.example.com"]})
    stack.up()
    expiry = stack.run("pulumi", "stack", "output", "certificatesExpire").strip()
    assert expiry > days_ago(-360)
    assert "The cluster works." in stack.verify()


@pytest.mark.parametrize("name", ["later.example.com", "10.60.0.1"])
def test_the_served_certificate_has_a_later_name_and_the_service_address(stack, name):
    stack.kubectl("get", "--raw=/version", f"--tls-server-name={name}")
    other = stack.lab.exec("n1", "kubectl", "get", "--raw=/version", "--tls-server-name=other.example.com", check=False)
    assert "certificate is valid for" in other.stderr
