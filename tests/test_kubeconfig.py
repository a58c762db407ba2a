import os

import pytest
import yaml

from kubewright.cli.kubeconfig import merge_into
from kubewright.model.errors import InputError
from kubewright.model.render.kubeconfig import portable_kubeconfig


def kubeconfig(name, key="key"):
    return portable_kubeconfig({name: "https://192.0.2.10:6443"}, "ca", f"{name}-admin", "certificate", key)


def test_merging_keeps_other_contexts_and_is_repeatable(tmp_path):
    path = tmp_path / ".kube" / "config"
    merge_into(path, kubeconfig("theirs"))
    merge_into(path, kubeconfig("ours"))
    merge_into(path, kubeconfig("ours"))
    merged = yaml.safe_load(path.read_text())
    assert [user["name"] for user in merged["users"]] == ["theirs-admin", "ours-admin"]
    assert merged["current-context"] == "ours"
    assert list(path.parent.iterdir()) == [path]
    assert os.name == "nt" or path.stat().st_mode & 0o077 == 0


def test_replacing_an_entry_keeps_a_copy_and_the_chosen_namespace(tmp_path):
    path, old = tmp_path / "config", yaml.safe_load(kubeconfig("ours", "old"))
    old["contexts"][0]["context"]["namespace"] = "team"
    path.write_text(yaml.safe_dump(old))
    assert "config.before-1" in merge_into(path, kubeconfig("ours", "new"))
    assert yaml.safe_load((tmp_path / "config.before-1").read_text()) == old
    assert yaml.safe_load(path.read_text())["contexts"][0]["context"]["namespace"] == "team"


@pytest.mark.parametrize("text", ["just words", "a: [", "contexts: [1]", "- list"])
def test_a_file_that_is_no_kubeconfig_is_left_alone(tmp_path, text):
    (path := tmp_path / "config").write_text(text)
    with pytest.raises(InputError, match="left alone"):
        merge_into(path, kubeconfig("ours"))
    assert path.read_text() == text
