"""The Pulumi project in the current folder."""

from pathlib import Path
from typing import Any

from kubewright.model.reading.document import read_document


def find_project_file() -> Path | None:
    return next((path for path in map(Path, ("Pulumi.yaml", "Pulumi.yml")) if path.is_file()), None)


def project_settings() -> dict[str, Any]:
    path = find_project_file()
    root = read_document(path).root if path else None
    return root if isinstance(root, dict) else {}
