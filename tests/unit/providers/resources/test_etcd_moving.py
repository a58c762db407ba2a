"""What is refused before etcd's own hosts change, and what a refresh finds after a move that was taken back."""

import asyncio
import json
from datetime import UTC, datetime
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
from support.scripted import ScriptedHost
from support.specs import nodes, spec

from kubewright.model.errors import InputError, KubewrightError, Unreachable
from kubewright.model.host.drift import Drift, Found
from kubewright.model.host.requirements import candidates, requirements
from kubewright.model.host.state import HostState
from kubewright.model.pki.keyring import Keyring
from kubewright.model.roles import Role
from kubewright.model.state import props
from kubewright.providers.resources.node import Node
from kubewright.providers.resources.preflight import Preflight
from kubewright.providers.runtime.session import ABANDON
from kubewright.remote.etcd import RESTORE
from kubewright.remote.host.survey import Survey

NEAR, FAR = {"etcd": nodes("e", 1, 30)}, {"etcd": [{"name": "e1", "host": "198.51.100.1"}]}
OTHER = {"etcd": nodes("f", 1, 40)}
WIDE = {"firewall": {"nodeRanges": ["192.0.0.0/5"]}}


def preflight(keys, **versions):
    plan = spec(workers=[], **keys)
    needs = requirements(plan.config, plan.release)
    needs.versions = needs.versions | versions
    logins = {name: name for name in plan.nodes}
    return props.Preflight(
        cluster="id", nodes=candidates(plan.config), requirements=needs, fixed={}, connections=logins
    )


@pytest.mark.parametrize(("old", "new"), [({}, NEAR), (NEAR, {}), (NEAR, OTHER)], ids=["out", "back", "all hosts"])
@pytest.mark.parametrize("versions", [{"kubernetes": "1.34.4"}, {"etcd": "3.5.31"}])
def test_a_preview_refuses_a_move_with_an_upgrade_unless_it_restores(monkeypatch, old, new, versions):
    olds, news = preflight(old).plain(), preflight(new, **versions).plain()
    with pytest.raises(InputError, match="cannot move to other hosts during an upgrade"):
        Preflight().check(olds, news)
    monkeypatch.setenv(RESTORE, json.dumps({"cluster": "id"}))
    assert Preflight().check(olds, news) == news


@pytest.mark.parametrize(
    ("old", "new", "versions"),
    [
        ({}, NEAR, {}),
        ({}, NEAR, {"containerd": "2.2.1"}),
        ({"etcd": nodes("e", 2, 30)}, {"etcd": nodes("e", 3, 30)[1:]}, {"etcd": "3.5.31"}),
        ({}, {"masters": nodes("n", 1, 50)}, {"etcd": "3.5.31"}),
    ],
    ids=["no upgrade", "no snapshot", "one host stays", "stacked"],
)
def test_other_changes_of_the_members_pass(old, new, versions):
    news = preflight(new, **versions).plain()
    assert Preflight().check(preflight(old).plain(), news) == news


def up(monkeypatch, old, new, *, firewalls="m1 e1 f1", data="e1", gone="", dropping=""):
    """Preflight's step, on hosts that the survey finds in order and that have the old config's rules. Its warnings."""
    was, now, warnings = preflight(old), preflight(new), []

    def answer(name, words):
        if name in gone.split():
            raise Unreachable(name, "connect", "no route", "look")
        match words:
            case ["has_data", _]:
                return "yes" if name in data.split() else ""
            case ["network"] if name in firewalls.split():
                rules = was.requirements.firewall_rules_of(was.nodes[name]) if name in was.nodes else []
                return "firewall ufw\n" + "".join(f"opening {rule}\n" for rule in rules)
            case ["facts"]:
                return "clock 0\n" + ("claim cluster=id\n" if name in was.nodes else "")
            case ["try_all", address, port] if name in dropping.split():
                return f"{address} {port} dropped\n"

    def host(name, _=None):
        return ScriptedHost(name, lambda _, words: answer(name, words))

    monkeypatch.setattr(Survey, "run", lambda *_: asyncio.sleep(0, []))
    session = SimpleNamespace(host=host, settings=props.Settings())
    call = SimpleNamespace(say=len, warn=warnings.append)
    asyncio.run(Preflight().apply(SimpleNamespace(old=was, new=now, any_host=host, session=session, call=call)))
    return warnings


@pytest.mark.parametrize(
    ("old", "new", "options", "words"),
    [
        (FAR, {}, {}, "m1's firewall would keep e1 out\n.*list e1 under etcd again, set firewall.nodeRanges"),
        (FAR, OTHER, {}, "f1's firewall would keep e1 out"),
        (NEAR, {"etcd": [{"name": "f1", "host": "198.51.100.2"}]} | WIDE, {}, "e1's firewall would keep f1 out"),
        (FAR, {}, {"firewalls": "", "dropping": "e1"}, "e1 cannot reach m1 .* 2380"),
        (NEAR, {}, {"dropping": "m1"}, "m1 cannot reach e1 .* 2380"),
    ],
)
def test_a_host_that_still_votes_is_not_cut_off(monkeypatch, old, new, options, words):
    with pytest.raises(KubewrightError, match=f"(?s)no host was changed.*{words}"):
        up(monkeypatch, old, new, **options)


@pytest.mark.parametrize(
    ("old", "new", "options"),
    [
        (NEAR, {}, {}),
        (FAR, WIDE, {}),
        (FAR | WIDE, OTHER | WIDE, {}),
        (FAR, {"firewall": {"mode": "disable"}}, {}),
        (FAR, {}, {"firewalls": "e1"}),
        (FAR, {}, {"data": ""}),
        (FAR, OTHER, {"gone": "e1"}),
        ({}, FAR, {"data": "m1"}),
    ],
)
def test_a_change_that_cuts_off_no_member_passes(monkeypatch, old, new, options):
    assert up(monkeypatch, old, new, **options) == []


def test_the_operator_can_overrule_that(monkeypatch):
    assert "keep e1 out" in up(monkeypatch, FAR, {"ignoreChecks": ["firewall"]})[0]
    monkeypatch.setenv(ABANDON, "e1")
    assert up(monkeypatch, FAR, {}) == []


@pytest.mark.parametrize(
    ("separate", "held", "drift"),
    [(True, True, [Drift(Found.ETCD_LEFT, host="m1")]), (True, False, []), (False, True, [])],
)
def test_a_refresh_finds_etcds_files_on_a_master_that_is_to_have_none(separate, held, drift):
    def answer(_, words):
        return "own-path /etc/kubewright/s3.env\n" if held and [*words] == ["observe_part", "etcd"] else ""

    keyring = Keyring.generate(datetime.now(UTC)).model_dump_json()
    step = SimpleNamespace(
        new=props.Node(hosts={"m1": HostState()}, role=Role.MASTER, separate_etcd=separate, keyring=keyring),
        old=None,
        host=lambda name: ScriptedHost(name, answer),
        session=SimpleNamespace(distributor=None),
        call=SimpleNamespace(say=len, warn=len),
        limit=lambda _: 5,
    )
    assert asyncio.run(Node().read(step))["drift"] == drift


def test_a_host_that_leaves_the_config_is_asked_to_drop_a_claim_with_nothing_on_it(monkeypatch):
    monkeypatch.setenv(ABANDON, "e3")
    monkeypatch.setattr("kubewright.providers.resources.preflight.give_up", give_up := AsyncMock())
    up(monkeypatch, {"etcd": nodes("e", 3, 30)}, NEAR)
    assert [call.args[0].name for call in give_up.await_args_list] == ["e2"]
