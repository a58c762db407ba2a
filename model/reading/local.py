"""Reads the committed files that a config names, so that rendering needs no I/O."""

from pathlib import Path

from kubewright.model.config import ClusterConfig
from kubewright.model.errors import InputError
from kubewright.model.reading.text import read_text


def with_local_files(config: ClusterConfig) -> ClusterConfig:
    files = [
        file.model_copy(update={"content": read_text(Path(file.source).expanduser()), "source": None})
        if file.source
        else file
        for file in config.extra_files
    ]
    return config.model_copy(update={"extra_files": files})


def registry_cas(config: ClusterConfig) -> dict[str, str]:
    found = {}
    for host, registry in config.images.registries.items():
        if registry.ca_file:
            found[host] = text = read_text(Path(registry.ca_file).expanduser())
            if "-----BEGIN CERTIFICATE-----" not in text or "PRIVATE KEY" in text:
                raise InputError(f"{registry.ca_file}, the caFile of {host}, must hold PEM certificates and no key")
    return found
