"""Today's code, previewed by the real Pulumi CLI against the state that each release wrote. No host is contacted."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from datetime import UTC, datetime
from importlib.metadata import version

import pytest
import yaml
from support import CHECKOUT

from kubewright.cli import scaffold
from kubewright.model.pki.keyring import Keyring

STORED = CHECKOUT / "tests/stored"
RELEASES = sorted(state.parent.name for state in STORED.glob("*/state.json"))
THIS_RELEASE = ".".join(version("kubewright").split(".")[:2])
ADDED = {("create", "Template::cluster")}
"""Since the last state was stored."""


def stored(release):
    return (STORED / release / "state.json").read_text(encoding="utf-8")


def with_new_keys(text):
    """The marks are in JSON within JSON within JSON, so each level escapes a line end again."""
    keyring = Keyring.generate(datetime.now(UTC))
    for mark, pem in {"<EC key>": keyring.material("signing-key"), "<RSA key>": keyring.service_account[0]}.items():
        text = re.sub(rf'(\\*)"{mark}', lambda at, pem=pem: at[1] + '"' + pem.replace("\n", at[1] + "\\n"), text)
    return text


def changes(tmp_path, release, state):
    """Each step of a preview that is neither `same` nor `update`. Certificates come up for renewal with the date."""
    project = tmp_path / "stored"
    shutil.copytree(STORED / release, project)
    scaffold.write_missing(project)
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    env = {name: value for name, value in os.environ.items() if not name.startswith("PULUMI_")} | {
        "PATH": path,
        "KUBEWRIGHT_CACHE": str(tmp_path / "cache"),
        "PULUMI_BACKEND_URL": f"file://{tmp_path.as_posix()}",
        "PULUMI_CONFIG_PASSPHRASE": "throwaway",
        "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
        "PULUMI_HOME": str(tmp_path / "home"),
        "PULUMI_SKIP_UPDATE_CHECK": "true",
    }
    if sys.prefix == sys.base_prefix:
        env["PULUMI_PYTHON_CMD"] = sys.executable

    def pulumi(*words):
        command = [shutil.which("pulumi", path=path) or "pulumi", *words, "--non-interactive"]
        done = subprocess.run(command, cwd=project, env=env, capture_output=True, encoding="utf-8", timeout=300)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr
        return done.stdout

    pulumi("stack", "init", "lab")
    salt = yaml.safe_load((project / "Pulumi.lab.yaml").read_text())["encryptionsalt"]
    document = json.loads(with_new_keys(state))
    document["deployment"]["secrets_providers"] = {"type": "passphrase", "state": {"salt": salt}}
    (project / "state.json").write_text(json.dumps(document))
    pulumi("stack", "import", "--file", "state.json")
    steps = json.loads(pulumi("preview", "--json", "--show-sames"))["steps"]
    assert {step["urn"] for step in steps} >= {one["urn"] for one in document["deployment"]["resources"]}
    return {
        (step["op"], step["urn"].rpartition("/kubewright:")[2])
        for step in steps
        if step["op"] not in ("same", "update")
    }


@pytest.mark.parametrize("release", sorted({*RELEASES, THIS_RELEASE}))
def test_nothing_is_replaced_or_deleted(tmp_path, release):
    found = changes(tmp_path, release, stored(release)) - ADDED
    # A later release may add resources.
    assert {(op, name) for op, name in found if op != "create" or release == THIS_RELEASE} == set()


def test_a_renamed_type_would_be_noticed(tmp_path):
    state = stored(THIS_RELEASE).replace("dynamic/kubewright:Claim", "dynamic/kubewright:Lease")
    assert changes(tmp_path, THIS_RELEASE, state) - ADDED == {
        (op, f"{kind}::cluster/{node}")
        for op, kind in (("create", "Claim"), ("delete", "Lease"))
        for node in ("n1", "n2")
    }


@pytest.mark.parametrize("release", RELEASES)
def test_it_holds_no_key_and_no_token(release):
    text = stored(release)
    assert "<EC key>" in text
    # The last is the start of a PEM block in base64, as a kubeconfig has it.
    assert not re.findall(r"PRIVATE KEY|\b[a-z0-9]{6}\.[a-z0-9]{16}\b|LS0tLS1CRUdJTi", text)
