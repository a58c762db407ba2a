"""What a node stores beside its template gives back exactly what the program declared."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.specs import nodes, spec

from kubewright.components.template import render_template
from kubewright.components.worker import claim_props, node_props
from kubewright.config.marks import Secret
from kubewright.model.state.props import UNKNOWN
from kubewright.model.state.templates import ADDRESS, NAME, SHARED, Templates, digest, former

_KEYS = st.sampled_from(["a", "b", "w1", NAME])
_VALUES = st.recursive(
    st.sampled_from(["", "x", "w1", NAME, f"at {ADDRESS}", "at 192.0.2.1", 1, False, [], ["x"]]),
    lambda inner: st.dictionaries(_KEYS, inner, max_size=3),
    max_leaves=8,
)
_PARTS = st.fixed_dictionaries({}, optional={"hosts": _VALUES, "kubeletDir": _VALUES})
NODE = {"kind": "node", "schemaVersion": 2, "addresses": {"w1": "192.0.2.1"}}


def template(part, **more):
    return {"node": part, "ids": {"node": digest(part)}, **more}


def knowing(*held):
    templates = Templates()
    for one in held:
        templates.learn(one)
    return templates


@settings(deadline=None, max_examples=300)
@given(_PARTS, _PARTS, st.lists(st.sampled_from(["hosts", 'hosts["a"]', 'hosts["w1"]["b"]'])))
def test_nothing_is_lost_or_gained(shared, own, secret):
    templates, values = knowing(template(shared)), NODE | own | {"secretPaths": secret}
    assert templates.expand(templates.reduce(values, digest(shared))) == values


@settings(deadline=None, max_examples=200)
@given(st.lists(_PARTS, min_size=2, max_size=4))
def test_each_earlier_version_can_be_had_from_the_last(parts):
    held = template(parts[0])
    for part in parts[1:]:
        held = template(part, memory={"former": former(held, template(part))})
    for part in parts:
        stored = NODE | {"template": digest(part)}
        assert knowing(held).expand(stored) == knowing(template(part)).expand(stored)


def test_a_secret_stays_with_the_node_though_the_template_has_the_same():
    part = {"hosts": {NAME: {"files": {"/a": "x", "/b": "x"}}}}
    values = NODE | {"hosts": {"w1": {"files": {"/a": "x", "/b": "x"}}}, "secretPaths": ['hosts["w1"]["files"]["/b"]']}
    assert knowing(template(part)).reduce(values, digest(part))["hosts"] == {"w1": {"files": {"/b": "x"}}}


def test_a_template_that_is_gone_leaves_no_part_of_a_host():
    stored = NODE | {"template": "gone", "keyringId": "gone", "hosts": {"w1": {"units": {"kubelet": {"stage": 1}}}}}
    assert not Templates().knows(stored) and not Templates().knows_keyring(stored)
    assert Templates().expand(stored) == NODE | {"hosts": {"w1": {}}}
    assert Templates().expand(stored, UNKNOWN)["hosts"] == {"w1": UNKNOWN}


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"masters": nodes("m", 3, 10), "api": {"vip": "192.0.2.99"}},
        {"monitoring": {"expose": True}, "hardening": "cis", "sysctls": {"net.core.somaxconn": "4096"}},
        {"etcd": nodes("e", 3, 30), "extraFiles": [{"path": "/etc/x", "content": "x", "unit": "kubelet"}]},
    ],
)
def test_a_worker_with_no_settings_of_its_own_stores_none_of_its_files(keys):
    plan = spec(workers=nodes("w", 1, 20), **keys)
    held = json.loads(json.dumps(render_template(plan).plain()))
    for kind, render in {"claim": claim_props, "node": node_props}.items():
        values = render(plan, plan.nodes["w1"]).plain() | {"kind": kind}
        assert values.keys() >= {*SHARED[kind]}
        assert knowing(held).reduce(values, held["ids"][kind]).keys().isdisjoint({*SHARED[kind], "omits"})


@pytest.mark.parametrize(
    "secret",
    [
        {"extraFiles": [{"path": "/etc/x", "content": "HUNTER", "secret": True}]},
        {"extraArgs": {"kubelet": {"other": Secret("x"), "word": Secret("HUNTER")}}},
    ],
)
def test_what_becomes_the_secret_of_a_group_or_node_is_in_no_earlier_version(secret):
    (worker,), already = nodes("w", 1, 20), {"extraArgs": {"kubelet": {"other": Secret("x")}}}

    def in_group(settings):
        return {"groups": {"a": settings}, "workers": [worker | {"groups": ["a"]}]}

    for layer in (in_group, lambda settings: {"workers": [worker | settings]}):
        old = render_template(spec(extraFiles=[{"path": "/etc/x", "content": "HUNTER"}], **layer(already))).plain()
        assert "HUNTER" in str(former(old, render_template(spec(**layer(already))).plain()))
        assert "HUNTER" not in str(former(old, render_template(spec(**layer(secret))).plain()))


def test_the_order_of_the_nodes_does_not_change_the_template():
    first, second = nodes("w", 2, 20)
    first["extraArgs"] = {"kubelet": {"word": Secret("HUNTER")}}
    assert render_template(spec(workers=[first, second])) == render_template(spec(workers=[second, first]))
