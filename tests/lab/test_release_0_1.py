"""A cluster that release 0.1 built, taken over by today's code. The tests share it, and run in order."""

import json
import subprocess
import sys

import pytest
from support import CHECKOUT
from support.lab.stacks import Stack

from kubewright.cli.stack.environment import relinked

RELEASE = "be5b92e"
# Their folder, and whatever names it, in a file or in what systemd has loaded.
OLD_SCRIPTS = """
find /usr/local/lib -name kubewright; grep -rl /usr/local/lib/kubewright /etc/systemd/system /usr/local/libexec
systemctl show -p ExecStart -p ExecStartPre 'kube*.service' | grep /usr/local/lib/kubewright; true
"""
COREFILE = ".:53 {\n  health\n  ready\n  kubernetes cluster.local\n}\ncorp.example.com:53 {\n  whoami\n}\n"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """An environment with the release installed from git."""
    folder = tmp_path_factory.mktemp("release")
    archive = ["git", "-C", CHECKOUT, "archive", "--output", folder / "source.tar", RELEASE]
    if subprocess.run(archive, capture_output=True).returncode:
        pytest.skip(f"this clone lacks release 0.1, commit {RELEASE}: run `git fetch --unshallow`")
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    subprocess.run([folder / "venv/bin/pip", "install", "--quiet", folder / "source.tar"], check=True)
    return folder / "venv"


@pytest.fixture(scope="module")
def stack(make_lab, release):
    stack = Stack(make_lab(nodes=3))
    stack.bare = {node: stack.snapshot(node) for node in stack.lab.nodes}
    (stack.dir / "app.json").write_text(json.dumps({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}}))
    # 0.1 let an add-on take this from cluster DNS.
    taken = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "coredns", "namespace": "kube-system"}}
    (stack.dir / "stub.json").write_text(json.dumps(taken | {"data": {"Corefile": COREFILE}}))
    registries = {"192.0.2.1:5000": {"username": "me", "password": "example", "mirrors": ["https://192.0.2.1"]}}
    addons = {"app": {"manifests": ["app.json"]}, "stub": {"manifests": ["stub.json"]}}
    stack.set(workers=[stack.node("n2")], addons=addons, images={"registries": registries})
    stack.run(
        "pulumi", "config", "set", "--secret", "--path", "kubewright:cluster.overrides.kubelet.syncFrequency", "61234ms"
    )
    project = stack.dir / "Pulumi.yaml"
    today = project.read_text()
    project.write_text(relinked(today, str(release)))
    stack.up()
    stack.run(str(release / "bin/kubewright"), "backup", "-o", "old.backup")
    project.write_text(today)
    return stack


def test_nothing_is_replaced_deleted_or_restarted(stack):
    running = stack.processes("n1", "n2")
    assert all(stack.sh(node, OLD_SCRIPTS) for node in running)
    steps = json.loads(stack.run("pulumi", "preview", "--json"))["steps"]
    others = {(step["op"], step["urn"].rpartition("/")[2]) for step in steps if step["op"] not in ("same", "update")}
    assert others == {("create", f"kubewright:{kind}::cluster") for kind in ("Generation", "Template")}
    plan = json.loads(stack.run("kubewright", "plan", "--json"))
    assert not any(plan[key] for key in ("restarts", "mayRestart", "wipes", "deletes", "drains"))
    assert "61234ms" not in stack.up("--diff") + stack.export()
    # The master's and the template's, as inputs and as outputs. The worker has none of its own any more.
    assert stack.export().count("Description=Kubernetes kubelet") == 4
    assert [stack.sh(node, OLD_SCRIPTS) for node in running] == ["", ""]
    assert "/var/lib/containerd" in stack.sh("n2", "systemctl show -p RequiresMountsFor containerd")
    assert "corrupt" in stack.sh("n1", "systemctl show -p Environment etcd").lower()
    stack.up("--refresh", "--expect-no-changes")
    assert stack.restarted(running) == set()
    stack.sh("n2", "systemctl restart kubewright-host kubelet")


def test_it_grows_takes_the_old_backup_and_is_destroyed(stack):
    stack.set(workers=[stack.node("n2"), stack.node("n3")], addons={"app": {"manifests": ["app.json", "more.json"]}})
    (stack.dir / "more.json").write_text(json.dumps({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "b"}}))
    assert "did not create them: ConfigMap/kube-system/coredns" in stack.up()
    assert stack.get("-n", "kube-system", "configmap/coredns")["data"] == {"Corefile": COREFILE}
    assert len(stack.get("secrets")["items"]) == 2
    stack.kubectl("create", "namespace", "later")
    stack.run("kubewright", "restore", "old.backup", "--force")
    assert "later" not in stack.kubectl("get", "namespaces")
    assert "The cluster works." in stack.verify()
    stack.destroy()
    assert {node: stack.snapshot(node) for node in stack.lab.nodes} == stack.bare
