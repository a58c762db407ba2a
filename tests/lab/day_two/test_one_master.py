"""What goes wrong around a rotation or a restore, on a cluster of one host. The tests share it, and run in order."""

import json
import time

import pytest
from support.lab.stacks import Stack, fault

PKI = "/etc/kubernetes/pki"


@pytest.fixture(scope="module")
def stack(make_lab):
    stack = Stack(make_lab(nodes=1))
    stack.set(extraFiles=[{"path": "/etc/login", "content": "xylophone", "secret": True}])
    stack.up()
    stack.kubectl("create", "secret", "generic", "kept", "--from-literal=word=xylophone")
    stack.run("kubewright", "backup", "-o", "first")
    return stack


def test_a_refresh_does_not_read_a_file_that_state_wrongly_calls_plain(stack):
    with stack.trying(extraFiles=[{"path": "/etc/login", "content": "none"}]):
        stack.up(fails=True, env=fault("fail", "node", "swap files"))
        stack.refresh()
        shown = stack.preview()
        assert "/etc/login was replaced" in shown and "xylophone" not in shown + stack.export()


def test_a_trust_that_failed_can_be_taken_back(stack):
    trusted = stack.sh("n1", f"cat {PKI}/front-proxy-ca.crt")
    with stack.trying(rotation={"frontProxyCa": "trust"}):
        stack.up(fails=True, env=fault("fail", "control-plane", "swap files"))
    stack.up()
    assert stack.sh("n1", f"cat {PKI}/front-proxy-ca.crt") == trusted


def test_a_drop_that_was_left_in_the_config_does_not_stand_for_a_new_rotation(stack):
    for stage in ("trust", "reissue", "drop"):
        stack.run("pulumi", "config", "set", "--path", "kubewright:cluster.rotation.encryptionKey", stage)
        stack.up()
    second = stack.sh("n1", "cat /etc/kubernetes/encryption.json")
    assert "Stage 1 of 3" in stack.run("kubewright", "rotate", "--hurry", "encryption-key")
    assert stack.sh("n1", "cat /etc/kubernetes/encryption.json") != second
    assert stack.get("secret", "kept")["data"] == {"word": "eHlsb3Bob25l"}


def test_only_a_backup_whose_secrets_can_be_read_is_restored(stack):
    assert "does not hold: default/kept" in stack.run("kubewright", "restore", "--force", "first", fails=True)
    stack.run("kubewright", "backup", "-o", "second")
    stack.kubectl("delete", "secret", "kept")
    stack.run("kubewright", "restore", "--force", "second")
    assert stack.get("secret", "kept")["data"] == {"word": "eHlsb3Bob25l"}


def test_a_restore_does_not_bring_back_a_ca_that_was_dropped_since(stack):
    dropped = stack.sh("n1", f"cat {PKI}/front-proxy-ca.crt")
    stack.run("kubewright", "rotate", "--hurry", "front-proxy-ca")
    stack.run("kubewright", "restore", "--force", "second")
    published = stack.get("configmap", "-n", "kube-system", "extension-apiserver-authentication")["data"]
    assert published["requestheader-client-ca-file"] == stack.sh("n1", f"cat {PKI}/front-proxy-ca.crt") != dropped


def test_etcd_without_its_data_is_never_founded_again_and_a_backup_brings_it_back(stack):
    stack.kubectl("create", "secret", "generic", "saved", "--from-literal=word=xylophone")
    stack.run("kubewright", "backup", "-o", "saved")
    stack.sh("n1", "systemctl stop etcd && mv /var/lib/etcd/member /var/tmp/member && systemctl start etcd")
    with stack.trying(extraArgs={"etcd": {"log-level": "warn"}}):
        assert "restore" in stack.up(fails=True)
    assert stack.sh("n1", "find /var/lib/etcd -path '*/member/*.wal'") == ""
    assert "no API server answers" in stack.run("kubewright", "status")
    start = time.time()
    stack.run("kubewright", "restore", "saved")
    # A fixed step would put a second restore of this backup behind what clients have seen since the first.
    (member,) = json.loads(stack.lab.run("kubewright", "status", "--json").stdout)["etcd"]["members"]
    assert start < member["revision"] / 100_000 < time.time()
    assert stack.get("secret", "saved")["data"] == {"word": "eHlsb3Bob25l"}
