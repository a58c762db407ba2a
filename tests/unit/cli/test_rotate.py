"""The order of `kubewright rotate`'s runs and pauses."""

import pytest

from kubewright.cli.commands import rotate


@pytest.mark.parametrize(
    ("start", "pause", "expected"),
    [
        ("trust", 130, ["trust", 130, "reissue", 130, "drop", "rotation"]),
        ("reissue", 130, ["reissue", 130, "drop", "rotation"]),
        ("drop", 130, ["drop", "rotation"]),
        ("trust", 0, ["trust", "reissue", "drop", "rotation"]),
    ],
)
def test_it_pauses_only_before_a_stage_that_follows_another(monkeypatch, start, pause, expected):
    done = []
    monkeypatch.setattr(rotate, "ask_pulumi", lambda *words: done.append(words[-1].split(".")[-1].split("=")[-1]))
    monkeypatch.setattr(rotate, "run_pulumi", lambda *_, **__: None)
    monkeypatch.setattr(rotate.time, "sleep", done.append)
    rotate._run({"frontProxyCa": start}, pause, refresh=False)
    assert done == expected
