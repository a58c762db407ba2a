"""Installing OS packages: with the real apt in a folder of its own, and the running kernel's modules."""

import asyncio
import os
import shutil
import subprocess
import time
from hashlib import sha256
from pathlib import Path

import pytest
from support.scripted import ScriptedHost

from kubewright.model.errors import NodeError
from kubewright.model.host.facts import Facts
from kubewright.model.host.packages import PACKAGES
from kubewright.remote.host import sh
from kubewright.remote.host.call import render
from kubewright.remote.host.packages import ensure_modules, ensure_packages

EL10 = "family rpm\nkernel 6.12.0-55.el10.x86_64\nmodules overlay=present\n"


@pytest.fixture
def install(tmp_path):
    """Starts the script's install of one package, which apt only downloads."""
    if not shutil.which("apt-get"):
        pytest.skip("this system has no apt")
    for folder in ("etc/apt/apt.conf.d", "var/lib/apt/lists/partial", "var/cache/apt/archives/partial", "repository"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "status").touch()
    (tmp_path / "repository/a").write_text("a")
    index = f"Package: a\nVersion: 1\nArchitecture: all\nFilename: a\nSize: 1\nSHA256: {sha256(b'a').hexdigest()}\n"
    (tmp_path / "repository/Packages").write_text(index)
    (tmp_path / "etc/apt/sources.list").write_text(f"deb [trusted=yes] copy:{tmp_path}/repository ./\n")
    settings = {"Dir": tmp_path, "Dir::State::status": tmp_path / "status", "APT::Sandbox::User": "root"}
    settings["APT::Get::Download-Only"] = "true"
    (tmp_path / "config").write_text("".join(f'{key} "{value}";\n' for key, value in settings.items()))
    options = {"env": os.environ | {"APT_CONFIG": str(tmp_path / "config")}, "stderr": subprocess.PIPE, "text": True}
    return lambda name: subprocess.Popen(["sh", "-c", render([sh.packages.from_repositories("deb", name)])], **options)


def test_it_waits_for_an_update_that_is_under_way(install, tmp_path):
    fcntl = pytest.importorskip("fcntl")
    with (tmp_path / "var/lib/apt/lists/lock").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        process = install("a")
        assert any("Could not get lock" in line for line in process.stderr)
        time.sleep(0.5)
        assert process.poll() is None
    said = process.communicate(timeout=60)[1]
    assert process.returncode == 0 and [*tmp_path.glob("var/cache/apt/archives/a_1_all*")], said


def test_any_other_failure_is_not_tried_again(install):
    process = install("absent")
    assert process.communicate(timeout=60)[1].count("absent") == 1 and process.returncode


def installing_modules(facts, state):
    installed = []

    def answer(_step, words):
        if words[0] == "from_repositories":
            installed.extend(words[2:])
        return f"modules br_netfilter={state}" if words[0] == "modules" else ""

    asyncio.run(ensure_modules(ScriptedHost("n", answer), Facts.parse(facts), Path("/nowhere"), {}))
    return installed


def test_only_the_running_kernels_modules_are_installed():
    lacking = EL10 + "modules br_netfilter=absent"
    assert installing_modules(lacking, "loadable") == ["kernel-modules-extra-6.12.0-55.el10.x86_64"]
    assert installing_modules(EL10, "loadable") == []
    with pytest.raises(NodeError, match="could supply kernel-modules-extra-6"):
        installing_modules(lacking, "absent")


@pytest.mark.parametrize("sign", ["tool_with", "show_half_installed", "show_packaged", None])
def test_a_package_whose_install_was_cut_off_is_installed_again_and_its_unit_disabled(sign):
    done = []

    def answer(_step, words):
        if words[0] in ("note_packaged", "from_repositories", "disable_packaged"):
            done.append((words[0], words[-1]))
        return {"facts": "family deb\n", sign: "" if done else "missing haproxy\n"}.get(words[0])

    asyncio.run(ensure_packages(ScriptedHost("n", answer), [PACKAGES["haproxy"]], Path("/nowhere"), {}))
    steps = ["note_packaged", "from_repositories", "disable_packaged"] if sign else []
    assert done == [(step, "haproxy") for step in steps]


@pytest.mark.skipif(not shutil.which("dpkg-query"), reason="this system has no dpkg")
def test_a_package_that_dpkg_has_not_finished_counts_as_missing(tmp_path):
    states = {"a": "installed", "b": "unpacked", "c": "half-configured", "d": "half-installed", "e": "config-files"}
    entry = "Package: p{}\nStatus: install ok {}\nVersion: 1\nArchitecture: all\n\n"
    (tmp_path / "status").write_text("".join(entry.format(*pair) for pair in states.items()))
    script = render([sh.packages.show_half_installed(*(f"p{name}" for name in "abcdef"))])
    said = subprocess.check_output(["sh", "-c", script], env=os.environ | {"DPKG_ADMINDIR": str(tmp_path)}, text=True)
    assert Facts.parse(said).missing_tools == ["pb", "pc", "pd"]
