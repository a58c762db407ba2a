"""What a host says of its etcd member. systemctl is a stand-in, and the records are in a temporary folder."""

import subprocess

import pytest

from kubewright.remote.host.call import script_text


def run(folder, line, *, enabled=False):
    systemctl = f'systemctl() {{ [ "$1" != is-enabled ] || return {int(not enabled)}; echo "$@"; }}'
    script = "\n".join([script_text("lib"), script_text("etcd"), systemctl, "state=$1", line])
    script = script.replace("/etc/systemd/system", "$state")
    return subprocess.run(["sh", "-c", script, "sh", folder], capture_output=True, text=True, check=True).stdout


@pytest.fixture
def member(tmp_path):
    (tmp_path / "the data/member").mkdir(parents=True)
    (tmp_path / "etcd.service").touch()
    (tmp_path / "ledger").write_text(f"tree {tmp_path}/the data\ntree {tmp_path}/other\nunit etcd\n")
    return tmp_path


STAND_DOWN = 'stand_down "$1/the data" "$1/join"'


def test_a_member_may_vote_until_it_has_stood_down(member):
    assert run(member, "may_vote")
    assert run(member, STAND_DOWN) == "disable --quiet --now etcd.service\n"
    assert not run(member, "may_vote")


def test_one_whose_data_is_not_in_sight_may_vote_while_its_unit_is_enabled(tmp_path):
    assert run(tmp_path, "may_vote", enabled=True)


def test_a_host_that_never_had_etcd_has_nothing_to_stand_down(tmp_path):
    assert not run(tmp_path, f"{STAND_DOWN}; may_vote")


def test_an_etcd_that_is_not_ours_is_left_running(tmp_path):
    (tmp_path / "etcd.service").touch()
    assert not run(tmp_path, STAND_DOWN)
