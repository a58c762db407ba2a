"""The stock program: one cluster, from the stack's config."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pulumi

from kubewright.components.cluster import Cluster
from kubewright.components.pending import KeyPath, is_rendered
from kubewright.model.errors import InputError
from kubewright.model.preview import mapping
from kubewright.model.reading import load_stack
from kubewright.model.reading.loading import CLUSTER_KEY, FILE_KEY
from kubewright.model.reading.project import stack_settings
from kubewright.providers.engine import end_quietly_on_interrupt


def run() -> Cluster:
    end_quietly_on_interrupt()
    settings = pulumi.runtime.get_config
    try:
        values = _as_mapping(settings(CLUSTER_KEY))
        config = load_stack(values, settings(FILE_KEY))
        secrets = list(_encrypted(_stack_file().get(CLUSTER_KEY), values))
    except InputError as error:
        raise pulumi.RunError(str(error)) from None
    default = re.sub(r"[^a-z0-9]+", "-", f"{pulumi.get_project()}-{pulumi.get_stack()}".lower())[:63].strip("-")
    # The resource's name is fixed, so that renaming the cluster or its stack changes no URN.
    cluster = Cluster("cluster", config.model_copy(update={"name": config.name or default}), secrets=secrets)
    pulumi.export("endpoint", cluster.endpoint)
    pulumi.export("nodes", cluster.nodes)
    if not config.join:
        pulumi.export("kubeconfig", cluster.kubeconfig)
        pulumi.export("certificatesExpire", cluster.certificates_expire)
    if cluster.user_data:
        pulumi.export("userData", pulumi.Output.secret(cluster.user_data))
    return cluster


def _as_mapping(text: str | None) -> Any:
    try:
        return json.loads(text) if text else None
    except ValueError:
        return text


def _stack_file() -> dict[str, Any]:
    """Pulumi hands a program the whole of a key decrypted. Only the stack's file says which parts were secret."""
    config = mapping(stack_settings(pulumi.get_stack()).get("config"))
    return config | ({CLUSTER_KEY: config["cluster"]} if "cluster" in config else {})


def _encrypted(stored: Any, value: Any, path: KeyPath = ()) -> Iterator[str]:
    if isinstance(stored, dict) and set(stored) == {"secure"}:
        if isinstance(value, str | int) and is_rendered(path):
            yield str(value)
    elif isinstance(stored, dict) and isinstance(value, dict):
        for key in stored.keys() & value.keys():
            yield from _encrypted(stored[key], value[key], (*path, key))
    elif isinstance(stored, list) and isinstance(value, list):
        for index, (item, found) in enumerate(zip(stored, value, strict=False)):
            yield from _encrypted(item, found, (*path, index))
