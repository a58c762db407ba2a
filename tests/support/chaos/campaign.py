"""Runs one after another. A lab is built anew for each round, and when a run cannot follow on from the last."""

import shutil
import subprocess
import time
import traceback
from contextlib import suppress
from dataclasses import asdict, replace

from kubewright.model.errors import KubewrightError
from support.chaos.ground import Ground
from support.chaos.rounds import BARE
from support.chaos.trial import Trial

TRIES = 3
_EVIDENCE = {
    "journal": "journalctl --no-pager -o short-unix -n 20000",
    "txt": """exec 2>&1; set -x; systemctl list-units --all --no-pager 'kube*' 'etcd*' 'containerd*'; dpkg --audit
        find /var/lib/kubewright /var/lib/etcd -maxdepth 3 -ls; etcdctl member list
        kubectl get nodes,pods,events -A -o wide --request-timeout=5s; true""",
}


class Campaign:
    def __init__(self, logs):
        self._logs, self._ground, self._round = logs, None, None

    def close(self):
        ground, self._ground = self._ground, None
        if ground:
            ground.close()

    def perform(self, run):
        """The run's record. Its logs stay unless it passed."""
        logs, start = self._logs / f"run-{run.number}-{time.strftime('%m%d-%H%M%S')}", time.monotonic()
        for misses in range(TRIES):
            shutil.rmtree(logs, ignore_errors=True)
            logs.mkdir(parents=True)
            result = {"plan": asdict(run), "verdict": "missed", "misses": misses}
            result |= {"strikes": [], "commands": [], "seconds": {}}
            try:
                if Trial(self._ground_for(run), run, logs, result).perform():
                    result["verdict"] = "passed"
                    shutil.rmtree(logs)
                    break
            except Exception as error:
                result |= {"verdict": "failed", "error": str(error) or repr(error)}
                (logs / "error.txt").write_text(traceback.format_exc())
                self._keep_evidence(logs)
                break
            # The operation was over too soon. That proves nothing, so it is done again and struck earlier.
            run = replace(run, faults=tuple(replace(one, point=one.point / 2, delay=0) for one in run.faults))
        if result["verdict"] != "passed":
            result["logs"] = str(logs)
        result["seconds"]["total"] = round(time.monotonic() - start, 1)
        return result

    def _ground_for(self, run):
        if run.before == BARE or (self._ground and (self._ground.shape, self._round) != (run.before, run.round)):
            self.close()
        self._ground, self._round = self._ground or Ground(run.lab_size), run.round
        if self._ground.shape != run.before:
            self._ground.shape = None
            self._ground.build(run.before)
        return self._ground

    def _keep_evidence(self, logs):
        if not (ground := self._ground):
            return
        for name in ("cluster.yaml", "writes"):
            shutil.copy(ground.dir / name, logs)
        for state in ground.dir.glob(".lab/state/.pulumi/stacks/*/lab.json"):
            shutil.copy(state, logs / "state.json")
        for node in ground.lab.nodes:
            for ending, script in _EVIDENCE.items():
                with suppress(KubewrightError, subprocess.SubprocessError):
                    (logs / f"{node}.{ending}").write_text(ground.sh(node, script, timeout=60))
