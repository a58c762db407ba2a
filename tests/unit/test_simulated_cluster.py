"""State's size and its templates, with the real Pulumi CLI on simulated hosts. The tests share a cluster, in order."""

import base64
import hashlib
import json
import re

import pytest
from support import CHECKOUT
from support.assets import fill, release_files

from kubewright.cli.stack.state import make_whole

pytestmark = pytest.mark.slow
UP = ("pulumi", "up", "--yes", "--skip-preview", "--parallel=64")
KUBELET = "/etc/systemd/system/kubelet.service"
WIDE = {"maxUnavailable": 9}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(CHECKOUT)
        from bench.simulated.cluster import SimulatedCluster
    folder = tmp_path_factory.mktemp("simulated") / "my-cluster"
    cluster = SimulatedCluster(folder, fill(folder / "assets", release_files()), "x86_64")
    cluster.env["KUBEWRIGHT_CACHE"] = str(folder / ".cache")
    cluster.configure(2, **WIDE)
    cluster.run(*UP)
    return cluster


def export(cluster, *flags):
    return cluster.run("pulumi", "stack", "export", *flags)


def plan(cluster, *flags):
    return json.loads(cluster.run("kubewright", "plan", "--json", *flags))


def starts(cluster):
    return {name: cluster.machine(name).starts for name in ("n1", "n2", "n3")}


def text(cluster, name, path):
    return base64.b64decode(cluster.machine(name).files[path][2]).decode()


def change(cluster, name, **fields):
    machine = cluster.machine(name)
    vars(machine).update(fields)
    machine.save(always=True)


def verbose(level):
    return {"extraArgs": {"kubelet": {"v": level}}}


def test_a_worker_adds_at_most_15_kb_and_touches_no_other(cluster):
    before = len(export(cluster))
    cluster.visited()
    cluster.configure(3, **WIDE)
    cluster.run(*UP)
    assert cluster.visited() == {"n1", "n3"}
    assert len(export(cluster)) - before <= 15_000
    assert "--hostname-override=n3" in text(cluster, "n3", KUBELET)
    assert "PRIVATE KEY" not in export(cluster)


def test_a_state_without_a_template_shrinks_and_no_host_is_visited(cluster):
    state = json.loads(export(cluster, "--show-secrets"))
    resources = state["deployment"]["resources"]
    (template,) = (one for one in resources if one["type"].endswith(":Template"))
    keyring = template["outputs"]["keyring"]
    make_whole(resources)
    resources.remove(template)
    for one in resources:
        one["dependencies"] = [urn for urn in one.get("dependencies", []) if urn != template["urn"]]
        for side in (one["inputs"], one["outputs"]) if one["type"].endswith((":Node", ":Claim")) else ():
            side |= {"schemaVersion": 1} | ({"keyring": keyring} if "hosts" in side else {})
    (cluster.dir / "whole.json").write_text(json.dumps(state))
    cluster.run("pulumi", "stack", "import", "--file=whole.json")
    assert export(cluster).count("Description=Kubernetes kubelet") == 6
    assert [phase["title"] for phase in plan(cluster)["phases"]] == ["In Pulumi's state only"]
    cluster.visited()
    cluster.run(*UP)
    assert cluster.visited() == set()
    # The master's and the template's, as inputs and as outputs.
    assert export(cluster).count("Description=Kubernetes kubelet") == 4
    cluster.run(*UP, "--refresh", "--expect-no-changes")


def test_workers_that_failed_runs_did_not_reach_keep_their_diffs(cluster):
    running = starts(cluster)
    cluster.configure(3, **WIDE, **verbose(3))
    assert len(re.findall(r"\+ +--v=3", cluster.run("pulumi", "preview", "--diff"))) == 2
    change(cluster, "n1", is_down=True)
    for level in (3, 4):
        cluster.configure(3, **WIDE, **verbose(level))
        cluster.run(*UP, fails=True)
    change(cluster, "n1", is_down=False)
    found = plan(cluster, "--refresh")
    assert (found["unchecked"], found["restarts"]) == ([], {"n2": ["kubelet"], "n3": ["kubelet"]})
    assert all("+  --v=4" in one["diff"] for one in found["diffs"] if one["on"] != ["n1"])
    assert re.search(r"kubelet.service changes:\n(.*\n)*? *\+ +--v=4", cluster.run("pulumi", "preview"))
    cluster.configure(3, **WIDE)
    cluster.visited()
    cluster.run(*UP)
    assert (cluster.visited(), starts(cluster)) == ({"n1"}, running)


def test_an_edit_on_a_host_and_a_nodes_own_setting_show_as_lines(cluster):
    path, files = "/etc/kubernetes/kube-proxy.yaml", cluster.machine("n2").files
    edited = (text(cluster, "n2", path) + "oomScoreAdj: 7\n").encode()
    change(
        cluster,
        "n2",
        files=files | {path: [hashlib.sha256(edited).hexdigest(), "644", base64.b64encode(edited).decode()]},
    )
    cluster.configure(3, {"n3": verbose(5)}, **WIDE)
    shown = cluster.run(*UP, "--refresh", "--diff")
    assert re.search(r"- oomScoreAdj: 7", shown) and re.search(r"\+ +--v=5", shown)
    assert cluster.machine("n2").files == files and "--v=5" in text(cluster, "n3", KUBELET)


def test_what_becomes_secret_leaves_the_templates(cluster):
    for content in ("HUNTER one", "HUNTER two"):
        cluster.configure(3, **WIDE, extraFiles=[{"path": "/etc/x", "content": content}])
        cluster.run(*UP)
    assert "HUNTER one" in export(cluster)
    cluster.configure(3, **WIDE, extraFiles=[{"path": "/etc/x", "content": "HUNTER two", "secret": True}])
    change(cluster, "n2", is_down=True)
    assert "HUNTER" not in cluster.run(*UP, fails=True) + export(cluster)
    change(cluster, "n2", is_down=False)
    cluster.run(*UP)
    assert "HUNTER" not in export(cluster) + cluster.run(*UP, "--refresh", "--diff", "--expect-no-changes")
    assert text(cluster, "n2", "/etc/x") == "HUNTER two"


def test_a_run_that_leaves_the_template_out(cluster):
    only = "--target=**:Node::cluster/n2"
    assert "--target '**:Template::*'" in cluster.run("pulumi", "refresh", "--yes", "--skip-preview", only)
    assert "kubelet" in plan(cluster)["mayRestart"]["n2"]
    cluster.configure(3, **WIDE, **verbose(6))
    cluster.run(*UP, only)
    assert ["--v=6" in text(cluster, name, KUBELET) for name in ("n2", "n3")] == [True, False]
    restarts = starts(cluster)["n2"]
    cluster.run(*UP)
    assert starts(cluster)["n2"] == restarts and "--v=6" in text(cluster, "n3", KUBELET)
    assert export(cluster).count("Description=Kubernetes kubelet") < 10


def test_a_destroy_needs_no_template(cluster):
    cluster.run("pulumi", "destroy", "--yes", "--skip-preview")
    assert starts(cluster) == {"n1": {}, "n2": {}, "n3": {}}
