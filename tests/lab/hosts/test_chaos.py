"""A slice of `make chaos`: a killed install, a full disk while a worker is added, and a power cut in a destroy."""

from contextlib import closing
from dataclasses import replace

import pytest
from support.chaos.campaign import Campaign
from support.chaos.rounds import BARE, ONE, WORKER
from support.chaos.schedule import Fault, schedule

ROUND = (("install", ONE), ("add", WORKER), ("destroy", BARE))
FAULTS = [Fault(kind, point=0.4, delay=0.1, outage=3, bystander=None) for kind in ("kill", "disk", "power")]
RUNS = [replace(run, faults=(fault,)) for fault, run in zip(FAULTS, schedule(1, [ROUND]), strict=False)]


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    with closing(Campaign(tmp_path_factory.mktemp("chaos"))) as campaign:
        yield campaign


@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.operation}-{run.faults[0].kind}")
def test_it_converges_and_keeps_every_write(campaign, run):
    result = campaign.perform(run)
    print(result)
    assert result["verdict"] == "passed", f"{result.get('error')}\nLogs: {result.get('logs')}"
