"""The cluster is taken down, and its hosts take another."""

import yaml

THREE = ("n1", "n2", "n3")
ODD = """a b"c'd $HOME $(touch /pwned) %h \\n `id`;"""


def test_protect_stops_a_destroy_before_any_host(stack):
    with stack.trying(protect=True):
        stack.up()
        logins = stack.logins(*THREE)
        assert "protect" in stack.destroy(fails=True)
        assert stack.logins(*THREE) == logins
    stack.up()


def test_a_machine_that_is_gone_can_be_abandoned(stack):
    stack.lab.stop("n3")
    stack.set(workers=stack.config["workers"][:1])
    assert "KUBEWRIGHT_ABANDON=n3" in stack.up(fails=True)
    assert "node/n3" in stack.kubectl("get", "nodes", "-o", "name")
    assert "was not wiped" in stack.up(env={"KUBEWRIGHT_ABANDON": "n3"})
    assert "node/n3" not in stack.kubectl("get", "nodes", "-o", "name")


def test_destroy_leaves_the_hosts_as_they_were_with_no_api(stack):
    stack.sh("n1", "systemctl stop kube-apiserver")
    output = stack.destroy()
    assert output.index("Claim cluster/n2 deleted") < output.index("Claim cluster/n1 deleting")
    assert stack.snapshot("n1") == stack.bare["n1"]
    assert [line for line in stack.snapshot("n2") if not line.endswith(" /etc/hosts")] == stack.bare["n2"]
    assert stack.sh("n2", "cat /etc/hosts") == "127.0.0.1 localhost\n"


def test_the_same_hosts_take_a_new_cluster_by_password_with_every_option(stack):
    stack.lab.wipe("n3")
    stack.set_up_host("n3")
    policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "None"}]}
    stack.set(
        name="second",
        network={
            "cni": "bridge",
            "podCidr": "10.50.0.0/16",
            "serviceCidr": "10.60.0.0/16",
            "clusterDomain": "corp.example",
            "nodePortRange": "31000-31100",
            "proxyMode": "nftables",
            "mtu": 1400,
        },
        api={"port": 7443, "extraNames": ["api.corp.example"]},
        dataDirs={"etcd": "/srv/etcd $data %h"},
        cgroupDriver="cgroupfs",
        scheduleOnMasters=False,
        extraFiles=[{"path": f"/etc/audit/{ODD}", "content": yaml.safe_dump(policy), "unit": "kube-apiserver"}],
        extraArgs={
            "apiServer": {
                "audit-policy-file": f"/etc/audit/{ODD}",
                "enable-admission-plugins": ["DenyServiceExternalIPs"],
            }
        },
        masters=[stack.node("n1") | {"name": "control"}],
        workers=[stack.node("n3"), stack.node("n4", overrides={"kubelet": {"maxPods": 42}})],
    )
    stack.up()
    assert "The cluster works." in stack.verify()
    stack.settled()

    arguments = stack.sh("n1", "cat /proc/$(systemctl show --value -p MainPID kube-apiserver)/cmdline").split("\0")
    assert f"--audit-policy-file=/etc/audit/{ODD}" in arguments
    assert "--enable-admission-plugins=NodeRestriction,DenyServiceExternalIPs" in arguments
    assert stack.sh("n1", "uname -n; ls '/srv/etcd $data %h'; ls /pwned 2>/dev/null || true") == "control\nmember\n"
    nodes = {node["metadata"]["name"]: node for node in stack.get("nodes")["items"]}
    assert [nodes[name]["status"]["capacity"]["pods"] for name in ("n3", "n4")] == ["110", "42"]
    assert nodes["n4"]["spec"]["podCIDR"].startswith("10.50.")
    assert nodes["control"]["spec"]["taints"] == [
        {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}
    ]
    assert "table ip kube-proxy" in stack.sh("n4", "nft list tables")
    assert '"mtu": 1400' in stack.sh("n4", "cat /etc/cni/net.d/*")
    stack.kubectl("create", "service", "nodeport", "web", "--tcp=80")
    assert 31000 <= stack.get("service", "web")["spec"]["ports"][0]["nodePort"] <= 31100
    for name in ("api.corp.example", "10.60.0.1"):
        stack.kubectl(f"--tls-server-name={name}", "get", "--raw=/readyz")


def test_destroy_abandons_a_dead_machine_and_resets_the_rest(stack):
    stack.lab.stop("n3")
    assert "n3 was abandoned" in stack.destroy(env={"KUBEWRIGHT_ABANDON": "n3"})
    assert stack.snapshot("n1") == stack.bare["n1"]
    assert stack.snapshot("n4") == stack.bare["n4"]
