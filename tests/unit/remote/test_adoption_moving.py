"""What `adopt` says that it moves."""

import asyncio
from types import SimpleNamespace

import pytest
from support.scripted import ScriptedHost
from support.specs import nodes, spec

from kubewright.model.errors import NodeError, Unreachable
from kubewright.remote.adoption.moving import Mover


@pytest.mark.parametrize(
    ("etcd", "what"), [([], "etcd and the control plane"), (nodes("e", 1, 30), "the control plane")]
)
def test_a_masters_step_names_etcd_where_it_is_stacked(etcd, what):
    def gone(step, _):
        raise Unreachable("m1", step, "no route", "look")

    said = []
    mover = Mover(spec(etcd=etcd), None, "id", {"m1": ScriptedHost("m1", gone)}, None, None, 0, "", said.append)
    with pytest.raises(NodeError, match="no route"):
        asyncio.run(mover.move(SimpleNamespace(name="m1"), "master"))
    assert said == [f"m1: moving {what}"]
