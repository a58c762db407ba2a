"""A project with a local stack, whose hosts are simulated."""

import ipaddress
import json
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from kubewright.cli import scaffold
from kubewright.lab.api import CommandError

from . import environment
from .machine import Machine

# RFC 2544 sets this range aside for benchmarks.
_ADDRESSES = ipaddress.ip_network("198.18.0.0/15")
# Should a run lack the simulation, SSH is refused on this machine: nothing listens there.
_NOWHERE = {"user": "root", "privateKeyPath": "id_ed25519", "port": 1}


class SimulatedCluster:
    """It has one master, `n1`."""

    def __init__(self, folder: Path, assets: Path, architecture: str = platform.machine()) -> None:
        self.dir, self._machines, self._architecture = folder, folder / "machines", architecture
        self._common = {
            "assets": str(assets),
            "ssh": _NOWHERE,
            "network": {"cni": "bridge", "podCidr": "10.128.0.0/10"},
        }
        scaffold.write_missing(folder)
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("PULUMI_")} | {
            "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
            "PULUMI_BACKEND_URL": f"file://{folder.as_posix()}",
            "PULUMI_CONFIG_PASSPHRASE": "throwaway",
            "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
            "PULUMI_HOME": str(folder / ".home"),
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "PWD": str(folder),
            **environment(self._machines),
        }
        if sys.prefix == sys.base_prefix:
            self.env["PULUMI_PYTHON_CMD"] = sys.executable
        self.run("pulumi", "stack", "init", "prod")

    def configure(self, nodes: int, own: dict[str, dict[str, Any]] | None = None, **keys: Any) -> None:
        """`own` has more keys for some of the nodes, by name."""
        listed = []
        for number in range(1, nodes + 1):
            name, address = f"n{number}", str(_ADDRESSES[number])
            host = str(ipaddress.ip_address("127.0.1.0") + number)
            listed.append({"name": name, "host": host, "address": address, **(own or {}).get(name, {})})
            if not (file := self._machines / f"{name}.json").exists():
                Machine(str(file), name, address, self._architecture).save(always=True)
        config = self._common | {"masters": listed[:1], "workers": listed[1:]} | keys
        (self.dir / "cluster.yaml").write_text(json.dumps(config, indent=1))

    def machine(self, name: str) -> Machine:
        return Machine.load(self._machines, name)

    def visited(self) -> set[str]:
        """The hosts that have been sent anything since this was last asked."""
        file = self._machines / "visits"
        names = {line.partition(" ")[0] for line in file.read_text().splitlines()}
        file.write_text("")
        return names

    def command(self, program: str, *words: str) -> list[str]:
        return [shutil.which(program, path=self.env["PATH"]) or program, *words]

    def run(self, *words: str, fails: bool = False) -> str:
        """Both outputs."""
        command = self.command(*words)
        done = subprocess.run(
            command, cwd=self.dir, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8"
        )
        if bool(done.returncode) != fails:
            raise CommandError(done.returncode, command, done.stdout[-6000:], done.stderr)
        return done.stdout + done.stderr
