"""kubewright's side of the comparison: one `pulumi up`."""

import json
import shutil
import time
from collections.abc import Sequence

import yaml

from kubewright.model.host import paths
from kubewright.remote.host import trace

from .site import Run, Site, Span

_UP = ("pulumi", "up", "--yes", "--skip-preview")
_ONE_RESOURCE = """\
from pulumi import dynamic


class Idle(dynamic.ResourceProvider):
    def create(self, props):
        return dynamic.CreateResult("only", {})

    def diff(self, id, olds, news):
        return dynamic.DiffResult(changes=False)


class Only(dynamic.Resource):
    pass


Only(Idle(), "only", {})
"""
_LEAST = {"empty": "import pulumi\n", "one-resource": _ONE_RESOURCE}
"""The second is the floor of any program with a dynamic provider, which is a second Python process."""


class Kubewright:
    name = "kubewright"

    def __init__(self, site: Site) -> None:
        self._site, self._lab = site, site.lab
        self._empty_state = self._lab.run("pulumi", "stack", "export").stdout
        self._masters: Sequence[str] = []
        self._workers: Sequence[str] = []

    def build(self, masters: Sequence[str], workers: Sequence[str]) -> Run:
        self._lab.run("pulumi", "stack", "import", "--force", input=self._empty_state)
        self._masters, self._workers = masters, workers
        return self._up()

    def add(self, worker: str) -> Run:
        self._workers = [*self._workers, worker]
        return self._up()

    def no_change(self, times: int) -> dict[str, list[float]]:
        """In turn with the least programs, on the same CLI, interpreter and backend."""
        lab, folders = self._lab, {name: self._lab.dir / name for name in _LEAST}
        runtime = yaml.safe_load((lab.dir / "Pulumi.yaml").read_text())["runtime"]
        for name, folder in folders.items():
            folder.mkdir()
            (folder / "Pulumi.yaml").write_text(yaml.safe_dump({"name": name, "runtime": runtime}))
            (folder / "__main__.py").write_text(_LEAST[name])
            lab.run("pulumi", "stack", "init", name, cwd=folder)
            lab.run(*_UP, cwd=folder)
        seconds: dict[str, list[float]] = {}
        for name, folder in [(self.name, lab.dir), *folders.items()] * times:
            start = time.monotonic()
            lab.run(*_UP, "--expect-no-changes", cwd=folder)
            seconds.setdefault(name, []).append(time.monotonic() - start)
        for folder in folders.values():
            lab.run("pulumi", "stack", "rm", "--yes", "--force", cwd=folder)
            shutil.rmtree(folder)
        return seconds

    def state_bytes(self) -> int:
        return len(self._lab.run("pulumi", "stack", "export").stdout.encode())

    def _up(self) -> Run:
        lab, file = self._lab, self._lab.dir / "trace.jsonl"

        def entry(node: str) -> dict[str, object]:
            host, port = self._site.ssh[node]
            return {"name": node, "host": host, "address": lab.address(node), "ssh": {"port": port}}

        def install() -> list[Span]:
            try:
                lab.run(*_UP, env={trace.VARIABLE: str(file)})
                return [Span(**json.loads(line)) for line in file.read_text().splitlines()]
            finally:
                file.unlink(missing_ok=True)

        nodes = {"masters": list(map(entry, self._masters)), "workers": list(map(entry, self._workers))}
        (lab.dir / "cluster.yaml").write_text(yaml.safe_dump(self._site.config | nodes))
        return self._site.time(install, paths.BREAK_GLASS_CONF, [*self._masters, *self._workers])
