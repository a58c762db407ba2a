"""The simulated hosts' Kubernetes API. Each kubelet's Node is Ready, and each workload rolls out at once."""

import json
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from kubewright.model.kubernetes.objects import Object, key

from .machine import Machine


class Api:
    def __init__(self, folder: Path, machine: Callable[[str], Machine]) -> None:
        self._file, self._machine = folder / "objects", machine
        self._objects: dict[str, Object] = json.loads(self._file.read_text()) if self._file.exists() else {}

    def kubectl(self, arguments: Sequence[str], stdin: bytes) -> str:
        """What it prints. Any command that is not named here succeeds in silence."""
        found: Any = None
        match arguments:
            case ("get", "node", name, *_) if "kubelet" in self._machine(name).starts:
                ready = {"conditions": [{"type": "Ready", "status": "True"}]}
                metadata = {"name": name, "resourceVersion": "1"}
                found = {"metadata": metadata, "spec": {"podCIDRs": ["10.128.0.0/24"]}, "status": ready}
                found["metadata"]["labels"], found["spec"]["taints"] = self._objects.get(name, {}).values() or ({}, [])
            case ("patch", "node", name, *_):
                patch, held = json.loads(stdin), self._objects.setdefault(name, {"labels": {}, "taints": []})
                held["labels"] |= patch.get("metadata", {}).get("labels", {})
                held["taints"] = patch.get("spec", {}).get("taints", held["taints"])
                self._save()
            case ("get", "lease", *_):
                found = {"spec": {"renewTime": datetime.now(UTC).isoformat()}}
            case ("get", "--filename=-", *_):
                names = (key(json.loads(line)) for line in stdin.splitlines())
                found = {"kind": "List", "items": [self._objects[name] for name in names if name in self._objects]}
            case ("apply", *options) if "--dry-run=server" in options:
                found = _applied(json.loads(stdin))
            case ("apply", *_):
                self._objects |= {key(item): _applied(item) for item in json.loads(stdin)["items"]}
                self._save()
        return json.dumps(found) if found else ""

    def _save(self) -> None:
        self._file.write_text(json.dumps(self._objects))


def _applied(item: Object) -> Object:
    replicas = item.get("spec", {}).get("replicas", 1)
    status = {"observedGeneration": 1} | dict.fromkeys(("replicas", "updatedReplicas", "availableReplicas"), replicas)
    return item | {"metadata": item["metadata"] | {"uid": key(item), "generation": 1}, "status": status}
