"""An old copy of the state cannot harm the cluster. The tests share three hosts, and run in order."""

import re
from contextlib import contextmanager

import pytest
from support.lab.stacks import Stack

NODES = ("n1", "n2", "n3")
REFUSED = "this stack's state is out of date"


class Copies(Stack):
    def copy(self):
        return self.export(), self.file.read_text()

    def put_back(self, copy):
        (self.dir / "state.json").write_text(copy[0])
        self.file.write_text(copy[1])
        self.run("pulumi", "stack", "import", "--file", "state.json")

    @contextmanager
    def using(self, copy):
        """Nothing may be restarted meanwhile."""
        latest, running = self.copy(), self.processes(*NODES)
        self.put_back(copy)
        try:
            yield
        finally:
            self.put_back(latest)
        assert self.restarted(running) == set()

    def trusting(self, refusal):
        return {"KUBEWRIGHT_TRUST_STATE": re.search(r"KUBEWRIGHT_TRUST_STATE=(\S+)", refusal)[1]}


@pytest.fixture(scope="module")
def stack(make_lab):
    stack = Copies(make_lab(nodes=3))
    stack.up()
    return stack


def test_the_state_from_before_a_rotation_keeps_its_hands_off_the_key(stack):
    old = stack.copy()
    stack.kubectl("create", "secret", "generic", "kept", "--from-literal=word=xylophone")
    stack.run("kubewright", "rotate", "--hurry", "encryption-key")
    with stack.using(old):
        refusal = stack.up("--refresh", fails=True)
        assert REFUSED in refusal
        assert REFUSED in stack.run("kubewright", "backup", fails=True)
        assert "holds no key for these Secrets" in stack.up("--refresh", fails=True, env=stack.trusting(refusal))
    assert stack.get("secret", "kept")["data"] == {"word": "eHlsb3Bob25l"}
    # The two copies have changed places.
    refusal = stack.run("kubewright", "backup", fails=True)
    stack.up("--refresh", env=stack.trusting(refusal))


def test_the_state_from_before_a_promotion_can_neither_strip_the_voters_nor_destroy(stack):
    old = stack.copy()
    stack.set(masters=[stack.node(name) for name in NODES], workers=[])
    stack.up()
    with stack.using(old):
        assert REFUSED in stack.up("--refresh", fails=True)
        stack.put_back(old)
        stack.set(workers=[stack.node("n2", labels={"second": "operator"}), stack.node("n3")])
        assert REFUSED in stack.up(fails=True)
        for _ in range(2):
            assert REFUSED in stack.destroy(fails=True)
        stack.put_back(old)
        stack.set(workers=[stack.node("n2", overrides={"kubelet": {"maxPods": 50}}), stack.node("n3")])
        assert "it votes in etcd" in stack.up("--target", "**:Node::*/n2", fails=True)
    assert "second" not in stack.get("node/n2")["metadata"]["labels"]
    stack.preview("--refresh", "--expect-no-changes")
