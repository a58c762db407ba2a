import asyncio
import errno
import hashlib
import os
import random
from unittest.mock import AsyncMock, Mock

import pytest
from support.etcd_model import Cluster, address, peer
from support.scripted import hurry

from kubewright.cli.commands import backup as command
from kubewright.cli.commands import roll, status
from kubewright.cli.stack import backup_file
from kubewright.cli.stack.backup_file import is_backup, is_whole_snapshot, seal, unseal
from kubewright.cli.stack.state import Deployed
from kubewright.model.errors import InputError, KubewrightError, NodeError
from kubewright.remote.etcd import RESTORE, Member

ABOUT = {"cluster": "c1", "state": {"text": "two\nlines", "large": "x" * 3_000_000}}
DATA = random.Random(1).randbytes(512 * 4100)
SNAPSHOT = DATA + hashlib.sha256(DATA).digest()


@pytest.fixture(scope="module")
def sealed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backup")
    (folder / "snapshot").write_bytes(SNAPSHOT)
    with (folder / "backup").open("wb") as file:
        seal(file, ABOUT, folder / "snapshot", "pässphrase")
    return (folder / "backup").read_bytes()


def test_a_backup_opens_whole_and_shows_nothing(sealed, tmp_path):
    (tmp_path / "backup").write_bytes(sealed)
    assert is_backup(tmp_path / "backup")
    assert unseal(tmp_path / "backup", tmp_path / "out", "pässphrase") == ABOUT
    assert (tmp_path / "out").read_bytes() == SNAPSHOT
    assert b"xxxxxxxx" not in sealed
    assert DATA[:16] not in sealed


@pytest.mark.parametrize(
    ("damage", "passphrase", "message"),
    [
        (lambda data: data, "wrong", "passphrase is wrong"),
        (lambda data: data[:-1], "pässphrase", "truncated"),
        (lambda data: data[:30], "pässphrase", "truncated"),
        (lambda data: data[:99] + bytes([data[99] ^ 1]) + data[100:], "pässphrase", "damaged"),
        (lambda data: data.replace(b"backup 1", b"backup 2", 1), "pässphrase", "newer kubewright"),
    ],
)
def test_a_backup_that_cannot_be_trusted_is_refused(sealed, tmp_path, damage, passphrase, message):
    (tmp_path / "backup").write_bytes(damage(sealed))
    with pytest.raises(InputError, match=message):
        unseal(tmp_path / "backup", tmp_path / "out", passphrase)


@pytest.mark.parametrize(
    ("content", "whole"),
    [(SNAPSHOT, True), (SNAPSHOT[:-512], False), (SNAPSHOT[512:], False), (DATA, False), (b"", False)],
    ids=["whole", "cut", "headless", "no digest", "empty"],
)
def test_a_snapshot_is_judged_by_its_digest(tmp_path, content, whole):
    (tmp_path / "snapshot").write_bytes(content)
    assert is_whole_snapshot(tmp_path / "snapshot") == whole


@pytest.fixture
def deployed(monkeypatch):
    """A stack whose etcd gives a whole snapshot."""
    found = Mock(id="c1")
    found.session.wait_for.return_value = "m1"
    monkeypatch.setattr(command.Deployed, "load", lambda name: found)
    monkeypatch.setattr(command, "_save", lambda deployed, snapshot: snapshot.write_bytes(SNAPSHOT))
    monkeypatch.setattr(command, "ask_pulumi", lambda *words: "{}")
    monkeypatch.setenv("KUBEWRIGHT_BACKUP_PASSPHRASE", "example")


def test_a_backup_is_one_private_file(deployed, tmp_path):
    command.backup(tmp_path / "new")
    assert [path.name for path in tmp_path.iterdir()] == ["new"]
    assert os.name == "nt" or (tmp_path / "new").stat().st_mode & 0o777 == 0o600
    assert unseal(tmp_path / "new", tmp_path / "out", "example")["cluster"] == "c1"


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(errno.ENOSPC, "No space left on device"), InputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_backup_leaves_no_file(deployed, tmp_path, monkeypatch, failure, raised):
    def cut_short(output, size):
        yield output.read(512)
        raise failure

    monkeypatch.setattr(command, "is_whole_snapshot", lambda path: True)
    monkeypatch.setattr(backup_file, "_chunks", cut_short)
    with pytest.raises(raised):
        command.backup(tmp_path / "new")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("held", "force", "starts"),
    [(SNAPSHOT, False, False), (SNAPSHOT, True, True), (b"another", False, True)],
    ids=["cut off", "forced", "another file"],
)
def test_a_restore_that_was_cut_off_goes_on_with_the_data_that_it_made(monkeypatch, tmp_path, held, force, starts):
    blank = AsyncMock(**{"restored_from.side_effect": NodeError("a", "look", "it is blank", "")})
    first = AsyncMock(**{"restored_from.return_value": hashlib.sha256(held).hexdigest()})
    stack, ups = Mock(etcd_members=lambda: [blank, first], etcd_candidates=list, keyring=Mock(serial=0)), []
    stack.session.wait_for = asyncio.run
    monkeypatch.setattr(command, "Deployed", Mock(find=lambda _: stack, load=lambda _: stack))
    monkeypatch.setattr(command.workspace, "has_stack", lambda: True)
    monkeypatch.setattr(command, "_check_key", Mock())
    monkeypatch.setattr(command, "run_pulumi", lambda *_, again, environment=(): ups.append(RESTORE in environment))
    (tmp_path / "snapshot").write_bytes(SNAPSHOT)
    command.restore(str(tmp_path / "snapshot"), force=force)
    assert ups == [starts, False]
    first.end_restore.assert_awaited_once()


def half_moved(cluster, members, *, departing="", hosts="", masters=""):
    """A stack whose state has these `members`, and `hosts` that were claimed for etcd. A login is a host's name."""
    etcd = {
        "kind": "etcd",
        "dataDir": "/etcd",
        "addresses": {name: address(name) for name in members},
        "connections": {name: name for name in members + masters},
        "secrets": {"departing": {name: {"connection": name, "address": address(name)} for name in departing}},
    }
    claimed = [{"kind": "etcdhost", "node": name, "connections": {name: name}} for name in hosts]
    stack = Deployed({}, [{"outputs": outputs} for outputs in (etcd, *claimed)])
    vars(stack)["session"] = Mock(host=lambda login, _: cluster.host(login), wait_for=asyncio.run)
    return stack


@pytest.mark.parametrize(
    ("voters", "members", "options"),
    [
        ("abc", "efg", {"departing": "abc", "hosts": "efg"}),
        ("efg", "abc", {"hosts": "efg"}),
        ("abc", "efg", {"hosts": "efg", "masters": "abc"}),
    ],
    ids=["failed at its start", "killed at its end", "killed on its way back"],
)
def test_after_half_a_move_the_real_members_give_a_backup_and_stop_a_restore(monkeypatch, voters, members, options):
    stack = half_moved(Cluster(voters), members, **options)
    monkeypatch.setattr(Member, "save", lambda *_: asyncio.sleep(0))
    assert asyncio.run(command._save(stack, None)) == voters[0]
    with pytest.raises(KubewrightError, match=f"quorum answers on {voters[0]}"):
        asyncio.run(command._refuse_if_serving(stack))


def test_those_that_a_failed_move_left_in_etcd_are_members():
    stack = half_moved(Cluster("ab"), "e", departing="ab", hosts="e")
    assert [member.name for member in stack.etcd_members()] == ["e", "a", "b"]


@pytest.mark.parametrize(
    ("voters", "members", "options"),
    [
        ("efg", "abc", {"hosts": "efg"}),
        ("abcef", "abc", {"hosts": "efg"}),
        ("abc", "efg", {"hosts": "efg", "masters": "abc"}),
        ("efg", "efg", {"hosts": "efg", "masters": "abc"}),
    ],
)
def test_after_a_killed_move_status_and_roll_know_every_voter(voters, members, options):
    stack = half_moved(Cluster(voters), members, **options)
    report = asyncio.run(status._etcd(stack))
    assert sorted(one["name"] for one in report["members"] if one["healthy"]) == [*voters]
    gated = {name: member.peer for name, member in roll._cluster(stack).members.items()}
    assert gated == {name: peer(name) for name in voters}


def test_where_no_member_can_say_who_votes_status_reports_and_roll_refuses(monkeypatch):
    hurry(monkeypatch)
    stack = half_moved(Cluster("efg", stopped="fg"), "abc", hosts="efg")
    assert [one["answers"] for one in asyncio.run(status._etcd(stack))["members"]] == [False] * 3
    with pytest.raises(KubewrightError, match="no member answers with a quorum"):
        roll._cluster(stack)
    assert [*roll._cluster(half_moved(stacked := Cluster("abc", stopped="bc"), "abc")).members] == [*"abc"]
    assert not stacked.steps
