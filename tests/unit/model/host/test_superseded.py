"""Hosts as release 0.1 left them get today's paths, and keep running."""

import json
import re
from dataclasses import replace

import pytest
from support import CHECKOUT
from support.specs import nodes, spec, states

from kubewright.model.host import paths
from kubewright.model.host.changes import Observed, SeenUnit, decide, fingerprint, foresee
from kubewright.model.host.state import File, HostState, Unit
from kubewright.model.host.superseded import superseded

OLD = "/usr/local/lib/kubewright"
KUBELET, HAPROXY = (f"{paths.UNITS}/{name}.service" for name in ("kubelet", "kubewright-haproxy"))
HAPROXY_0_1 = """\
[Unit]
Description=Load balancer for the Kubernetes API
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
Type=exec
Restart=always
RestartSec=2
LimitNOFILE=1048576
SELinuxContext=-system_u:system_r:unconfined_service_t:s0
ExecStart=/usr/sbin/haproxy \\
  -db \\
  -f \\
  /etc/kubewright/haproxy.cfg

[Install]
WantedBy=multi-user.target
"""
STORED = {
    path: text
    for resource in json.loads((CHECKOUT / "tests/stored/0.1/state.json").read_text())["deployment"]["resources"]
    for path, text in resource.get("outputs", {}).get("hosts", {}).get("n1", {}).get("files", {}).items()
}


def today(part="node", **keys):
    return states(spec(masters=nodes("m", 3, 10), **keys))["m1", part]


def files_of(state):
    return {path: File.of(state.files.get(path, path), "644") for path in state.paths()}


def as_released(state):
    """With 0.1's own scripts, and without the units that it lacked."""

    def then(text):
        return text.replace(paths.LIB, OLD)

    files = {then(path): then(text) for path, text in state.files.items()}
    files |= {path: STORED[path] for path in files if path.startswith(OLD) and path in STORED}
    files |= {HAPROXY: HAPROXY_0_1} if HAPROXY in files else {}
    units = {name: Unit(needs=[*map(then, unit.needs)]) for name, unit in state.units.items()}
    known = {name: unit for name, unit in units.items() if f"{paths.UNITS}/{name}.service" in {*STORED, HAPROXY}}
    return state.model_copy(update={"files": files, "units": known})


def running(state):
    files = files_of(state)
    units = {name: SeenUnit(True, True, False, fingerprint(unit, files)) for name, unit in state.units.items()}
    return Observed("amd64", files, units, own_paths=set(files), own_units=set(units), installed=True)


def restarts(state, seen):
    return [name for name in decide(state, files_of(state), seen).restart if name in seen.units]


@pytest.mark.parametrize("part", ["node", "etcd"])
def test_the_files_move_and_nothing_restarts(part):
    new = today(part)
    old = as_released(new)
    changes = decide(new, files_of(new), running(old))
    assert changes.remove and all(path.startswith(OLD) for path in changes.remove)
    assert len(old.units) > 1 and restarts(new, running(old)) == []
    rewritten = {path for path, text in new.files.items() if old.files.get(path) != text}
    assert set(changes.write) == rewritten
    assert not {*foresee(old, new, rewritten, []).restart} & {*old.units}


@pytest.mark.parametrize("part", ["node", "etcd"])
def test_nor_does_it_where_their_modes_change_too(part):
    new = today(part)
    old, private = as_released(new), [path for path, mode in new.modes.items() if mode == "600"]
    files = {path: replace(file, mode="600") if path in private else file for path, file in files_of(new).items()}
    rewritten = {path for path, text in new.files.items() if old.files.get(path) != text}
    for changes in (decide(new, files, running(old)), foresee(old, new, rewritten, [], private)):
        assert {*private} <= {*changes.write} and not {*changes.restart} & {*old.units}


def test_a_run_that_was_cut_off_after_its_swap_restarts_nothing_either():
    new = today()
    assert restarts(new, replace(running(as_released(new)), files=files_of(new))) == []


def test_any_other_change_still_restarts():
    old, new = as_released(today()), today(extraArgs={"kubelet": {"v": 3}})
    assert restarts(new, running(old)) == ["kubelet"]
    assert {*foresee(old, new, {KUBELET}, []).restart} & {*old.units} == {"kubelet"}


@pytest.mark.parametrize("path", [KUBELET, f"{paths.ETC}/kubelet.yaml"])
def test_so_does_an_edit_on_the_host(path):
    seen = running(as_released(today()))
    seen.files[path] = File.of("edited", "644")
    assert restarts(today(), seen) == ["kubelet"]


def test_once_moved_an_edited_script_restarts_its_unit():
    seen = running(today())
    seen.files[f"{paths.LIB}/routes.sh"] = File.of("edited", "644")
    assert restarts(today(), seen) == ["kubewright-routes"]


def test_a_unit_of_the_users_own_follows_the_scripts():
    unit = {"path": KUBELET, "unit": "kubelet", "content": f"ExecStartPre={OLD}/before-kubelet.sh {OLD}/mine.sh\n"}
    script = {"path": f"{OLD}/swap-off.sh", "content": "#!/bin/sh\n"}
    files = today(extraFiles=[unit, script]).files
    assert files[KUBELET] == f"ExecStartPre={paths.LIB}/before-kubelet.sh {OLD}/mine.sh\n"
    assert files[f"{paths.LIB}/swap-off.sh"] == "#!/bin/sh\n"


def test_of_the_control_plane_only_the_controller_managers_unit_is_superseded():
    assert [*superseded(files_of(today("control-plane")))] == [f"{paths.UNITS}/kube-controller-manager.service"]
    assert superseded(files_of(HostState())) == {}


@pytest.mark.parametrize(("burst", "restarted"), [({}, []), ({"kube-api-burst": 50}, ["kube-controller-manager"])])
def test_the_controller_manager_restarts_only_for_a_burst_of_the_users(burst, restarted):
    old = today("control-plane", extraArgs={"controllerManager": {"kube-api-burst": []}})
    new = today("control-plane", extraArgs={"controllerManager": burst})
    assert old.files != new.files and restarts(new, running(old)) == restarted


def test_selinux_takes_every_command_out_of_systemds_domain():
    """The policies label these paths bin_t, and give HAProxy and keepalived, in /usr/sbin, confining labels."""
    everything = {"api": {"vip": "192.0.2.100"}, "monitoring": {"expose": True}, "sysctls": {"vm.swappiness": "1"}}
    parts = states(spec(masters=nodes("m", 3, 10), selfJoin={"kubeadm": True}, **everything)).values()
    texts = {path: text for state in parts for path, text in state.files.items()}
    units = "".join(text for path, text in texts.items() if path.startswith(paths.UNITS))
    commands = set(re.findall(r"(?m)^Exec\w+=(\S+)", units))
    assert f"{paths.LIB}/launch.sh" in commands and all(re.fullmatch(r"/usr/(.*/)?bin/[^/]+", one) for one in commands)
    # A script finds its neighbours.
    named = set(re.findall(r"/usr/local/lib[\w/]*/kubewright/[-\w/.]+", "".join(texts.values())))
    assert named and named <= {path for state in parts for path in state.paths()}
