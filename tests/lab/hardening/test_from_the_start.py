"""A cluster that is built hardened, with etcd on three hosts of its own. The tests share it, and run in order."""

import pytest
from support.lab.adopting import Adopting
from support.lab.hardened import Hardened
from support.lab.stacks import until, without_packages

MEMBERS = ["n2", "n3", "n4"]


class Stack(Hardened, Adopting):
    def users(self):
        return {self.etcd_user(name) for name in MEMBERS}


@pytest.fixture(scope="module")
def stack(make_lab):
    stack = Stack(make_lab(nodes=4))
    stack.sh("n3", "useradd --system --user-group etcd")
    stack.sh("n4", "groupadd --system etcd; install -d -o nobody -g nogroup /var/lib/etcd")
    stack.bare = {node: stack.snapshot(node) for node in stack.lab.nodes}
    stack.first_accounts = {node: stack.accounts(node) for node in MEMBERS}
    stack.set(hardening="cis", workers=[], etcd=[stack.node(name) for name in MEMBERS])
    stack.up()
    stack.run("kubewright", "kubeconfig", "--merge")
    return stack


def test_it_works_and_each_host_is_audited_for_what_it_runs(stack):
    assert "checks passed, 1 skipped." in stack.verify()
    controls = stack.audit()
    assert [one for one in controls.values() if one["outcome"] == "failed"] == []
    hosts = [controls[number]["hosts"] for number in ("1.1.12", "1.2.2", "4.2.1", "1.1.21")]
    assert hosts == [MEMBERS, ["n1"], ["n1"], ["n1", *MEMBERS]]
    assert stack.accounts("n1") == [] and not stack.sh("n2", "ls /etc/kubewright/sysctls 2>&- || true")


def test_a_host_that_is_off_fails_the_audit_and_comes_back_hardened(stack):
    stack.lab.stop("n2")
    assert stack.failed()["2.2"] == {"n2": ["the host could not be read"]}
    stack.lab.start("n2")
    until(lambda: not stack.lab.exec("n2", "etcdctl", "endpoint", "health", check=False).returncode)
    assert stack.users() == {"etcd"}


def test_it_is_switched_off_and_on_with_no_write_lost(stack):
    with stack.losing_no_write():
        with stack.trying(hardening=None):
            stack.up()
        assert stack.users() == {"root"}
        assert {node: stack.accounts(node) for node in MEMBERS} == stack.first_accounts
        assert not any(stack.sh(name, "find /run -path '/run/kubewright-etcd*'") for name in MEMBERS)
        stack.up()
        assert stack.users() == {"etcd"}


def test_a_destroy_leaves_the_hosts_as_they_were(stack):
    stack.destroy()
    assert [(node, line) for node in MEMBERS for line in {*stack.snapshot(node)} ^ {*stack.bare[node]}] == []
    assert without_packages(stack.snapshot("n1")) ^ without_packages(stack.bare["n1"]) == set()
    assert stack.sh("n4", "stat -c %U:%G /var/lib/etcd") == "nobody:nogroup\n"
