"""Reading Kubernetes objects."""

from typing import Any

Object = dict[str, Any]


def key(item: Object) -> str:
    metadata = item["metadata"]
    return f"{item['kind']}/{metadata.get('namespace', '')}/{metadata['name']}"


def condition(item: Object, kind: str) -> dict[str, str]:
    return next((one for one in item.get("status", {}).get("conditions") or [] if one["type"] == kind), {})


def is_ready(item: Object) -> bool:
    return condition(item, "Ready").get("status") == "True"
