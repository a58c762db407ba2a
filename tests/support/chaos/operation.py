"""A command in the background, with its output and its trace in files."""

import json
import os
import signal
import subprocess
import time
from contextlib import suppress

LIMIT = 600


class Operation:
    def __init__(self, lab, words, logs, name, env=None):
        self._log, self._trace = logs / f"{name}.log", logs / f"{name}.jsonl"
        self._trace.touch()
        with self._log.open("w") as log:
            print(f"{time.time():.1f} $", *words, file=log, flush=True)
            self.process = lab.popen(*words, env={"KUBEWRIGHT_TRACE": str(self._trace), **(env or {})}, stdout=log)

    @property
    def running(self):
        return self.process.poll() is None

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    @property
    def telling(self):
        """What says why it failed."""
        head, _, tail = self.output.rpartition("Diagnostics:")[2].partition("\nOutputs:")
        return head[-3000:] + tail[-500:].partition("\nDuration:")[2]

    def scripts(self):
        return [json.loads(line) for line in self._trace.read_text().split("\n")[:-1]]

    def until(self, test, limit=LIMIT):
        """Waits for that, for the limit or for the command's end. Returns whether it still runs."""
        deadline = time.monotonic() + limit
        while self.running and not test() and time.monotonic() < deadline:
            time.sleep(0.02)
        return self.running

    def wait(self, limit):
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(limit)

    def succeeds(self):
        self.wait(LIMIT)
        assert not self.running, f"{self._log.name}: still running after {LIMIT} s"
        assert "Traceback" not in self.output, f"{self._log.name} holds a traceback"
        return self.process.returncode == 0

    def end(self):
        """With any Pulumi that it has started."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
