"""How the provider comes by the template, and the line diffs that it prints itself."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

from support.specs import nodes, spec

from kubewright.components.template import render_template
from kubewright.components.worker import node_props
from kubewright.providers.runtime import engine, lifecycle, session
from kubewright.providers.runtime.session import Session
from kubewright.providers.runtime.sharing import Sharing

(WORKER,) = nodes("w", 1, 20)


def declared(worker=WORKER, **keys):
    """The inputs of the Template and of the worker's Node."""
    plan = spec(workers=[worker], **keys)
    records = {"template": render_template(plan), "node": node_props(plan, plan.nodes["w1"])}
    return [json.loads(json.dumps(record.plain() | {"kind": kind})) for kind, record in records.items()]


def told(sharing, stored, wanted):
    return sharing.show(lifecycle.changes(*map(sharing.templates.expand, (stored, wanted))), stored, wanted)[1]


def previewed(before, after):
    held = [*map(Sharing().checked, before)]
    sharing = Sharing()
    sharing.checked(after[0])
    sharing.diffed(held[0])
    return told(sharing, held[1], sharing.checked(after[1]))


def test_a_change_that_the_template_shows_is_not_told_again():
    assert previewed(declared(), declared(extraArgs={"kubelet": {"v": 3}})) == ""


def test_a_new_address_shows_as_lines():
    shown = previewed(declared(), declared(WORKER | {"address": "192.0.2.77"}))
    assert "-   --node-ip=192.0.2.21" in shown and "+   --node-ip=192.0.2.77" in shown


def test_a_file_that_one_node_no_longer_gets_is_named():
    shared = {"extraFiles": [{"path": "/etc/x", "content": "x"}]}
    own = WORKER | {"extraFiles": [{"path": "/etc/x", "content": "y", "secret": True}]}
    assert "/etc/x is removed" in previewed(declared(**shared), declared(own, **shared))


def test_what_release_0_1_held_as_a_secret_is_not_printed():
    """Only Pulumi knows that this file was one."""
    _, released = declared(overrides={"kubelet": {"syncFrequency": "61234ms"}})
    template, node = declared(overrides={"kubelet": {"maxPods": 50}})
    sharing, refreshing = Sharing(), Sharing()
    sharing.checked(template)
    shown = told(sharing, released, reduced := sharing.checked(node))
    assert "+ maxPods: 50" in shown and "61234ms" not in shown
    # After a failed update, a refresh compares what was tried with the old inputs.
    refreshing.is_at_hand(template)
    shown = told(refreshing, reduced, released)
    assert "- maxPods: 50" in shown and "61234ms" not in shown


def test_a_template_that_is_queued_behind_its_nodes_is_still_read():
    """A refresh sends its calls at once, and the pool is widened only within the first."""
    template, node = map(Sharing().checked, declared())
    sharing, queued, configured = Sharing(), threading.Event(), threading.Lock()

    def read(outputs):
        queued.wait()
        if configured.acquire(blocking=False):
            engine.widen_thread_pool()
        return sharing.is_at_hand(outputs)

    with ThreadPoolExecutor(4) as pool:
        reads = [pool.submit(read, outputs) for outputs in [*[node] * 6, template]]
        queued.set()
        assert all(one.result() for one in reads)


def test_a_node_that_a_failed_rotation_did_not_reach_is_told_to_run_again(monkeypatch):
    template, node = declared()
    _, held = map(Sharing().checked, [template | {"keyring": "old"}, node | {"keyring": "old", "schemaVersion": 1}])
    sharing, warnings = Sharing(), []
    sharing.is_at_hand(template | {"keyring": "new"})
    monkeypatch.setattr(lifecycle, "_SHARING", sharing)
    monkeypatch.setattr(engine.Call, "warn", lambda _, text: warnings.append(text))
    monkeypatch.setattr(session, "current", lambda: Session.of("{}", "{}", None))
    outputs, _ = lifecycle.read("id", held)
    assert outputs["findings"] == [{"kind": "NOT_COMPARED", "host": "w1"}]
    assert "if the last run failed, run it again" in warnings[0]
