"""Clusters laid out as kubespray's and k8s-installer's are adopted."""

from support.lab.adopting import Adopting


def test_kubesprays_etcd_unit_from_one_host_and_a_node_that_goes_back(fresh_lab):
    stack = Adopting(fresh_lab(2, installed_by="kubespray"))
    stack.move_in()
    stack.file.unlink()
    asked = ("kubewright", "adopt", stack.lab.address("n1"), "--key", stack.lab.key_path)
    assert "Wrote cluster.yaml" in stack.run(*asked, input="no\n", fails=True)
    assert (stack.config["masters"], stack.config["workers"]) == ([stack.node("n1")], [stack.node("n2")])

    stack.set(workers=[stack.node("n2", overrides={"kubelet": {"featureGates": {"NoSuchGate": True}}})])
    assert "n2 has its old files" in stack.adopt(fails=True)
    stack.kubectl("wait", "--for=condition=Ready", "node/n2", "--timeout=60s")
    stack.is_the_same()

    stack.set(workers=[stack.node("n2")])
    with stack.losing_no_write():
        stack.adopt()
    stack.is_adopted()
    stack.run("kubewright", "rotate", "--hurry", "encryption-key")
    stack.is_the_same()


def test_k8s_installers_plain_units_with_the_etcd_key_from_its_local_folder(fresh_lab):
    stack = Adopting(fresh_lab(2, installed_by="k8s-installer"))
    stack.move_in()
    (stack.dir / "pki").rename(stack.dir / "elsewhere")
    assert "the etcd CA's key is on no master" in stack.adopt(fails=True)
    (stack.dir / "elsewhere").rename(stack.dir / "pki")
    with stack.losing_no_write():
        stack.adopt()
    stack.is_adopted()
