"""Keeps a writer going at each master, from the moment that it has an admin's key, and through changes of CA."""

import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import yaml

from kubewright.model.host import paths
from kubewright.model.render.kubeconfig import portable_kubeconfig
from support.lab.stacks import until

WRITER = Path(__file__).parents[1] / "lab/writer.py"


class Client:
    def __init__(self, lab):
        self._lab, self._log, self._ending, self._void = lab, lab.dir / "writes", threading.Event(), (0, 0)
        self._log.touch()
        self._threads = [threading.Thread(target=self._follow, args=[node], daemon=True) for node in lab.nodes]
        for thread in self._threads:
            thread.start()

    def acknowledged(self):
        """The time of each write, by name."""
        lines, (start, end) = self._log.read_text().split("\n")[:-1], self._void
        return {name: float(when) for when, name in map(str.split, lines) if not start <= float(when) <= end}

    def await_write(self, limit):
        since = time.time()

        def the_api_takes_writes():
            return max(self.acknowledged().values(), default=0) > since

        until(the_api_takes_writes, limit, 0.1)

    def forget(self, since):
        """The writes between a backup and the loss of the data, which no restore promises."""
        self._void = since, time.time()

    def stop(self):
        self._ending.set()
        for thread in self._threads:
            thread.join()

    def _kubeconfig(self, node, root, server):
        def read(path):
            return (root / path.lstrip("/")).read_text()

        with suppress(OSError, LookupError, TypeError, yaml.YAMLError):
            user = yaml.safe_load(read(paths.BREAK_GLASS_CONF))["users"][0]["user"]
            pair = read(user["client-certificate"]), read(user["client-key"])
            return portable_kubeconfig({node: server}, read(paths.CA), "writer", *pair)
        # Only another installer leaves this one.
        theirs = self._lab.dir / "kubeconfig"
        return theirs.read_text() if node == "n1" and theirs.exists() else None

    def _follow(self, node):
        writers, held, root, server = [], None, self._lab.root(node), f"https://{self._lab.address(node)}:6443"
        while not self._ending.wait(0.3):
            if (text := self._kubeconfig(node, root, server)) and text != held:
                held, file = text, self._lab.dir / f"writer-{node}-{time.time_ns()}.conf"
                file.write_text(text)
                writers.append(self._lab.popen(sys.executable, WRITER, file, self._log))
            # The one before writes on, since the API server reads its files later than they change.
            while len(writers) > 2:
                _end(writers.pop(0))
        for writer in writers:
            _end(writer)


def _end(writer):
    writer.kill()
    writer.communicate()
