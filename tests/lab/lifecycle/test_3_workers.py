"""A worker joins, changes and leaves, and no edit wipes a host by surprise."""

import fcntl
from concurrent.futures import ThreadPoolExecutor

from support.lab.stacks import until

THREE = ("n1", "n2", "n3")


def test_a_worker_joins_without_disturbing_the_others(stack):
    stack.start_pod("bystander", "n2")
    stack.bystander, running = stack.container("bystander"), stack.processes(*THREE)
    added = stack.node("n4", labels={"tier": "db"}, taints=["dedicated=db:NoSchedule"])
    stack.set(workers=[stack.node("n2"), added, stack.node("n3")])
    stack.up()
    assert "The cluster works." in stack.verify()
    node = stack.get("node", "n4")
    assert node["metadata"]["labels"]["tier"] == "db"
    assert node["spec"]["taints"] == [{"key": "dedicated", "value": "db", "effect": "NoSchedule"}]
    assert stack.restarted(running) == set()


def test_labels_and_taints_change_with_no_restart_and_leave_those_of_others(stack):
    running = stack.processes("n4")
    stack.kubectl("label", "node", "n4", "theirs=kept")
    stack.kubectl("taint", "node", "n4", "theirs:PreferNoSchedule")
    stack.set(workers=[stack.node("n2"), stack.node("n4", labels={"zone": "a"}), stack.node("n3")])
    stack.up()
    node = stack.get("node", "n4")
    assert {key: node["metadata"]["labels"].get(key) for key in ("tier", "zone", "theirs")} == {
        "tier": None,
        "zone": "a",
        "theirs": "kept",
    }
    assert node["spec"]["taints"] == [{"key": "theirs", "effect": "PreferNoSchedule"}]
    assert stack.restarted(running) == set()


def test_renaming_a_node_or_changing_its_host_never_wipes_it(stack):
    n2, n4, n3 = stack.config["workers"]
    running = stack.processes("n2", "n3")
    with stack.trying(workers=[n2 | {"name": "other"}, n4, n3]):
        assert "remove n2, run 'pulumi up', then add other" in stack.preview(fails=True)

    stack.sh("n2", "ip addr add 192.0.2.111/24 dev eth0")
    moved = n2 | {"host": "192.0.2.111", "address": n2["host"]}
    with stack.trying(workers=[moved | {"name": "other"}, n4, n3]):
        assert "a node cannot be renamed" in stack.up(fails=True)
    with stack.trying(workers=[moved, n4, n3]):
        stack.up()
    stack.up()
    stack.sh("n2", "ip addr del 192.0.2.111/24 dev eth0")
    assert stack.restarted(running) == set()
    assert stack.container("bystander") == stack.bystander


def test_another_stack_cannot_touch_the_hosts(stack):
    running = stack.processes(*THREE)
    stack.run("pulumi", "stack", "init", "lost")
    try:
        with stack.trying(ssh={"password": stack.lab.password}):
            refused = stack.up(fails=True)
            stack.destroy()
    finally:
        stack.run("pulumi", "stack", "select", "lab")
    assert all(f"{node}: ownership: the host is node {node} of another cluster" in refused for node in THREE)
    assert stack.restarted(running) == set()
    stack.settled()


def test_a_disruption_budget_stops_a_removal(stack):
    stack.start_pod("guarded", "n4", labels={"app": "guarded"})
    stack.kubectl("create", "poddisruptionbudget", "keep-one", "--selector=app=guarded", "--min-available=1")
    n2, _, n3 = stack.config["workers"]
    with stack.trying(workers=[n2, n3], drain={"timeout": "3s"}):
        refused = stack.up(fails=True)
        assert "pod default/guarded is held by the disruption budget default/keep-one" in refused
        assert not stack.get("node", "n4")["spec"].get("unschedulable")
        stack.kubectl("cordon", "n4")
        stack.up(fails=True)
        assert stack.get("node", "n4")["spec"]["unschedulable"]
    assert stack.container("guarded")[2]


def crash_the_kubelet_before_the_reset(stack, node):
    """Once its Node is deleted. A kubelet that starts registers again."""
    with (stack.lab.root(node) / "var/lib/kubewright/lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        stack.kubectl("wait", "--for=delete", f"node/{node}", "--timeout=120s")
        stack.sh(node, "systemctl try-restart kubelet && sleep 3")


def test_a_removed_worker_is_as_it_was_and_its_volume_survives(stack):
    volume = "/var/lib/kubelet/plugins/a volume"
    stack.sh("n4", f"mkdir -p '{volume}' && mount --rbind /srv/volume '{volume}'")
    running = stack.processes(*THREE)
    n2, _, n3 = stack.config["workers"]
    stack.set(workers=[n2, n3], drain={"timeout": "4s", "force": True})
    with ThreadPoolExecutor() as pool:
        crash = pool.submit(crash_the_kubelet_before_the_reset, stack, "n4")
        assert "deleting them, as drain.force says" in stack.up()
        crash.result()
    stack.set(drain=None)
    assert stack.kubectl("get", "nodes", "-o", "name").split() == ["node/n1", "node/n2", "node/n3"]
    assert stack.sh("n4", "cat /srv/volume/data /srv/volume/inner/data") == "precious\nprecious\n"
    assert stack.snapshot("n4") == stack.bare["n4"]
    assert stack.container("bystander") == stack.bystander
    assert stack.restarted(running) == set()
    until(lambda: "192.0.2.13" not in stack.sh("n2", "ip route"), 10)


def test_a_blank_machine_cannot_take_a_nodes_place(stack):
    n2, n3 = stack.config["workers"]
    with stack.trying(workers=[n2 | {"host": stack.lab.address("n4")}, n3]):
        assert "host key has changed" in stack.up(fails=True)
        assert "is a blank machine" in stack.up(fails=True, env={"KUBEWRIGHT_TRUST": "n2"})
    stack.up()
    assert stack.snapshot("n4") == stack.bare["n4"]
    assert stack.container("bystander") == stack.bystander
