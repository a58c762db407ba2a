"""One simulated host. It keeps what the calls of `remote/host/sh.py` would write, and answers those that read."""

import base64
import hashlib
import json
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_FACTS = """machine {machine}
kernel 6.1.0
systemd 252
system ID=debian
system VERSION_ID=12
family deb
memory 8000000
controller cpu
controller memory
controller pids
identity {name}
address {address}/15"""


@dataclass
class Machine:
    file: str
    name: str
    address: str
    architecture: str = "x86_64"
    is_down: bool = False
    claim: dict[str, str] = field(default_factory=dict)
    generations: dict[str, str] = field(default_factory=dict)
    files: dict[str, list[str]] = field(default_factory=dict)
    """Each path's digest, mode and text in base64."""
    staged: dict[str, list[str]] = field(default_factory=dict)
    parts: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    """The paths and units of each that is installed."""
    starts: dict[str, int] = field(default_factory=dict)
    """How often each unit has been started."""
    fingerprints: dict[str, str] = field(default_factory=dict)
    images: dict[str, str] = field(default_factory=dict)
    scratch: dict[str, Any] = field(default_factory=dict)
    """What one call leaves for a later one. It is not saved."""

    @classmethod
    def load(cls, folder: Path, name: str) -> "Machine":
        return cls(**json.loads((folder / f"{name}.json").read_text()))

    def save(self, *, always: bool = False) -> None:
        if self.scratch.pop("changed", always):
            Path(self.file).write_text(json.dumps(vars(self) | {"scratch": {}}))

    def run(self, *words: str) -> str:
        """What the call prints. Any that is not named here succeeds in silence."""
        if (said := self._read(*words)) is None:
            self.scratch["changed"] = self._write(*words) or self.scratch.get("changed", False)
        return said or self._answer(*words)

    def _read(self, *words: str) -> str | None:
        match words:
            case ("facts",):
                facts = _FACTS.format(machine=self.architecture, name=self.name, address=self.address)
                return "\n".join([facts, *(f"claim {key}={value}" for key, value in self.claim.items())])
            case ("show_claim",):
                return "\n".join(f"{key}={value}" for key, value in self.claim.items())
            case ("observe_part", part):
                own = self.parts.get(part, {})
                others = [path for name, other in self.parts.items() if name != part for path in other["paths"]]
                lines = [f"own-{kind[:-1]} {item}" for kind, items in own.items() for item in items]
                lines += [f"shared-path {path}" for path in others]
                return "\n".join([f"machine {self.architecture}", *lines, "installed" if own else ""])
            case ("observe_files", *paths):
                return "\n".join(
                    f"file {' '.join(self.files[path][:2])} {path}" for path in paths if path in self.files
                )
            case ("observe_unit", unit, _):
                state = "active UnitFileState=enabled" if unit in self.starts else "inactive"
                return f"unit {unit} ActiveState={state} Program=current Started={self.fingerprints.get(unit, '')}"
            case ("observe_images", _):
                return "\n".join(f"image {name} {archive}" for name, archive in self.images.items())
            case ("show_text", path):
                return self.files[path][2] if path in self.files else " "
            case ("has_data", _):
                return "yes" if "etcd" in self.starts else ""
            case ("await_unit", unit, *_):
                return f"{unit} 1"
            case ("started_at", _):
                return str(time.time() - 1)
            case ("collect",):
                return " ".join(self.scratch.pop("awaited", []))
        return None

    def _write(self, *words: str) -> bool:
        """Says whether a later run must know of it."""
        match words:
            case ("claim", *values):
                self.claim = self.claim or dict(zip(("cluster", "clusterName", "node", "id"), values, strict=True))
                return True
            case ("swap_generation", _, record, _, new):
                self.generations[record] = new
                return True
            case ("reset_host", *_):
                vars(self).update(vars(Machine(self.file, self.name, self.address, self.architecture)))
                return True
            case ("commit",):
                return True
            case ("open_door", _, _, *limits):
                self.scratch["awaited"] = [limit.partition(":")[0] for limit in limits]
            case ("resume", part):
                self.scratch["part"] = part
            case ("stage_text", path, mode, text):
                self.staged[path] = [hashlib.sha256(base64.b64decode(text)).hexdigest(), mode, text]
            case ("stage_program", sha256, *paths):
                self.staged |= {path: [sha256, "755", ""] for path in paths}
            case ("swap", path, *_):
                self.files[path] = self.staged.pop(path)
            case ("give_back", path):
                self.files.pop(path, None)
            case ("restart", *units):
                self.starts |= {unit: self.starts.get(unit, 0) + 1 for unit in units}
            case ("retire", unit):
                self.starts.pop(unit, None)
            case ("pin", sha256, *names):
                self.images |= dict.fromkeys(names, sha256)
            case ("started", unit, fingerprint):
                self.fingerprints[unit] = fingerprint
            case ("holds", kind, *items):
                self.parts.setdefault(self.scratch["part"], {})[kind] = items
        return False

    def _answer(self, *words: str) -> str:
        """For calls that may have written first, and for etcd, which has this one member."""
        match words:
            case ("claim", *_):
                return self.claim["id"]
            case ("show_generation" | "swap_generation", _, record, *_) if self.claim:
                return f"ours {self.generations.get(record, '')}"
            case (*_, "member", "list", "--write-out=json"):
                return json.dumps(
                    {"members": [{"ID": 1, "name": self.name, "peerURLs": [f"https://{self.address}:2380"]}]}
                )
            case (*_, "endpoint", "status", "--write-out=json"):
                header = {"cluster_id": 1, "member_id": 1, "revision": 1}
                status = {"header": header, "leader": 1, "version": "3.6.0", "dbSize": 1, "dbSizeInUse": 1}
                return json.dumps([{"Status": status}])
            case ("show_etcd_room", _):
                return "free 10000000000"
            case (*_, "--write-out=json"):
                return "{}"
        return ""
