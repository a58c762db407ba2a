"""Status and drift, on their way out of state and into it again."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from support import CHECKOUT

from kubewright.model.errors import KubewrightError
from kubewright.model.host.drift import Drift, Found, dump_drift, load_drift
from kubewright.model.state import status
from kubewright.providers.resources import claim, etcd, manifests
from kubewright.providers.runtime import engine, lifecycle, session

# Every sentence that release 0.1 could store.
SENTENCES = {
    "the host is blank": Drift(Found.BLANK_HOST),
    "w-1.a: the host is blank": Drift(Found.BLANK_HOST, host="w-1.a"),
    "the host has neither a certificate nor a token": Drift(Found.NO_CREDENTIALS),
    "iptables is not installed": Drift(Found.PACKAGE_MISSING, "iptables"),
    "ufw is not as configured": Drift(Found.FIREWALL_CHANGED, "ufw"),
    "w1: /etc/a: b is missing": Drift(Found.FILE_MISSING, "/etc/a: b", host="w1"),
    "w1: /etc/{a} has mode 600, not 644": Drift(Found.FILE_MODE, "/etc/{a}", "600", "644", "w1"),
    "w1: /etc/a was replaced": Drift(Found.FILE_REPLACED, "/etc/a", host="w1"),
    "w1: kubelet is not running": Drift(Found.UNIT_STOPPED, "kubelet", host="w1"),
    "m1: etcd has not been restarted since its files changed": Drift(Found.UNIT_STALE, "etcd", host="m1"),
    "w1: kubelet is not enabled": Drift(Found.UNIT_DISABLED, "kubelet", host="w1"),
    "w1: the images of images/a.tar are missing": Drift(Found.IMAGES_MISSING, "images/a.tar", host="w1"),
    "the Node does not exist": Drift(Found.NODE_DELETED),
    "label a.io/b was changed": Drift(Found.LABEL_CHANGED, "a.io/b"),
    "its taints were changed": Drift(Found.TAINTS_CHANGED),
    "it was left cordoned": Drift(Found.CORDONED),
    "ClusterRole//system:coredns was deleted": Drift(Found.OBJECT_DELETED, "ClusterRole//system:coredns"),
    "its installer was changed or deleted": Drift(Found.INSTALLER_CHANGED),
    "its token is gone": Drift(Found.TOKEN_DELETED),
    "the cluster has no record that this stage was finished": Drift(Found.STAGE_UNRECORDED),
}


def revealed(value):
    return json.loads(value["plaintext"], object_hook=revealed) if "plaintext" in value else value


def stored(release="0.1"):
    text = (CHECKOUT / "tests/stored" / release / "state.json").read_text(encoding="utf-8")
    resources = json.loads(text, object_hook=revealed)["deployment"]["resources"]
    return [one["outputs"] for one in resources if "kind" in one.get("outputs", {})]


def first(kind):
    return next(outputs for outputs in stored() if outputs["kind"] == kind)


def inputs_of(outputs):
    return {key: value for key, value in outputs.items() if key not in ("memory", "secrets", "hostKeys")}


@pytest.fixture(autouse=True)
def no_engine(monkeypatch):
    def fail(_call, message, partial=None):
        raise KubewrightError(message, partial)

    offline = SimpleNamespace(remember=lambda *_, **__: None, host_keys=lambda _: {}, wait_for=asyncio.run)
    offline.pass_fence = lambda _: asyncio.sleep(0)
    monkeypatch.setattr(session, "current", lambda: offline)
    monkeypatch.setattr(engine.Call, "fail", fail)


def reading(monkeypatch, kind, found):
    async def read(_, _step):
        if isinstance(found, Exception):
            raise found
        return {"drift": found}

    monkeypatch.setattr(kind, "read", read)


@pytest.mark.parametrize(("sentence", "record"), [*SENTENCES.items(), ("odd", Drift(Found.OTHER, "odd"))])
def test_a_sentence_of_release_0_1_becomes_its_record(sentence, record):
    assert load_drift({"drift": [sentence]}) == [record]
    dumped = dump_drift([record])
    assert dumped["drift"] == [sentence]
    assert load_drift(dumped | {"drift": ["worded otherwise"]}) == [record]


@pytest.mark.parametrize("release", ["0.1", "0.2"])
def test_every_stored_status_is_read_whole(release):
    held = [outputs for outputs in stored(release) if "memory" in outputs]
    assert len(held) > 8
    for outputs in held:
        expected = {key: value for key, value in outputs["memory"].items() if value}
        assert lifecycle._kind(outputs).status_schema.load(outputs).dump() == expected | {"version": 1}


@pytest.mark.parametrize(
    ("kind", "memory"),
    [
        ("authorities", {"reissued": ["etcdCa"]}),
        ("claim", {"firewall": True}),
        ("introduction", {"named": ["api.example.com"]}),
        ("enrolment", {"labels": ["a"], "taints": ["a:NoSchedule"], "podRanges": ["10.244.0.0/24"]}),
        ("manifests", {"jobs": {"Job/a/b": "0123"}}),
        ("etcd", {"founded": True}),
    ],
)
def test_so_is_what_the_stored_states_happen_not_to_hold(kind, memory):
    schema = lifecycle._kind({"kind": kind, "schemaVersion": 1}).status_schema
    assert schema.load({"memory": memory}).dump() == memory | {"version": 1}


def test_a_half_finished_operation_is_continued_and_a_failure_keeps_its_progress(monkeypatch):
    async def apply(_, step):
        assert step.unfinished and step.status == status.Etcd(founded=True)
        step.status.running = {"etcd": "3.5.16"}
        raise KubewrightError("cut off")

    monkeypatch.setattr(etcd.Etcd, "apply", apply)
    olds = first("etcd") | {"memory": {"founded": True}, "unfinished": True}
    with pytest.raises(KubewrightError) as raised:
        lifecycle.apply("id", olds, inputs_of(first("etcd")))
    outputs = raised.value.__context__.args[1][1]
    assert outputs["unfinished"]
    assert outputs["memory"] == {"founded": True, "running": {"etcd": "3.5.16"}, "version": 1}


def test_a_refresh_that_finds_nothing_rewrites_nothing(monkeypatch):
    reading(monkeypatch, manifests.Manifests, [])
    clean = first("manifests")
    for held in (clean, clean | dump_drift([Drift(Found.OBJECT_DELETED, "A//b")])):
        assert lifecycle.read("id", held) == (clean, inputs_of(clean))


def test_a_preview_shows_sentences_and_the_repair_gets_records(monkeypatch):
    async def apply(_, step):
        assert step.old.found(Found.BLANK_HOST) and not step.new.drift

    reading(monkeypatch, claim.Claim, [Drift(Found.BLANK_HOST)])
    monkeypatch.setattr(claim.Claim, "apply", apply)
    news = inputs_of(first("claim"))
    outputs, inputs = lifecycle.read("id", first("claim"))
    assert inputs == news | {"drift": ["the host is blank"]}
    assert outputs["findings"] == [{"kind": "BLANK_HOST"}]
    assert [(one.path, one.how) for one in lifecycle.changes(outputs, news)] == [("drift", "DELETE")]
    assert lifecycle.apply("id", outputs, news)[1] == news


def test_old_drift_outlasts_a_refresh_that_cannot_look(monkeypatch):
    reading(monkeypatch, claim.Claim, KubewrightError("no route"))
    outputs, inputs = lifecycle.read("id", first("claim") | {"drift": ["the host is blank"]})
    assert (inputs["drift"], load_drift(outputs)) == (["the host is blank"], [Drift(Found.BLANK_HOST)])


@pytest.mark.parametrize("unfinished", [False, True])
def test_records_are_secret_where_names_are(monkeypatch, unfinished):
    def without_secrets(value):
        return None if value.keys() == engine.as_secret(1).keys() else value

    reading(monkeypatch, manifests.Manifests, [Drift(Found.OBJECT_DELETED, "A//hunter")])
    said = json.dumps(lifecycle.read("id", first("manifests") | {"secretPaths": ["objects"], "unfinished": unfinished}))
    assert "hunter" in said and "hunter" not in str(json.loads(said, object_hook=without_secrets))


def test_what_a_newer_release_wrote_is_refused():
    news, newer = inputs_of(first("etcd")), "a newer kubewright wrote this stack's state"
    with pytest.raises(KubewrightError, match=newer):
        lifecycle.differs(news | {"memory": {"version": 2.0}}, news)
    for held in ({"memory": {"version": 2.0}}, {"drift": ["a"], "findings": [{"kind": "NOVEL"}]}):
        with pytest.raises(KubewrightError, match=newer):
            lifecycle.delete("id", news | held)
