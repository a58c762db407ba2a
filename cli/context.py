"""Finds the config that a verb acts on."""

from pathlib import Path

from kubewright.model.config import ClusterConfig
from kubewright.model.reading import load_file, load_stack


def load_config(file: Path | None) -> ClusterConfig:
    return load_file(file) if file else load_stack(None, None)
