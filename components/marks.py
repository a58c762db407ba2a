"""Between Pulumi's outputs and the model's marked values, both ways."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pulumi
from pulumi.output import UNKNOWN
from pydantic import SecretStr

from kubewright.config.marks import Marked, Secret, Unknown
from kubewright.config.reading.tree import KeyPath
from kubewright.config.schema.section import Section
from kubewright.model.state.props import below
from kubewright.model.state.record import Record


def leaves(value: Any) -> dict[KeyPath, Any]:
    found: dict[KeyPath, Any] = {}
    map_leaves(value, found.__setitem__)
    return found


def map_leaves(value: Any, change: Callable[[KeyPath, Any], Any], path: KeyPath = ()) -> Any:
    if isinstance(value, Mapping):
        return {key: map_leaves(item, change, (*path, key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_leaves(item, change, (*path, index)) for index, item in enumerate(value)]
    return change(path, value)


async def resolve(output: pulumi.Output[Any]) -> Any:
    value, is_known, is_secret = await asyncio.gather(output.future(), output.is_known(), output.is_secret())
    return Unknown() if not is_known else Secret(value) if is_secret and value is not None else value


def detached(output: pulumi.Output[Any]) -> pulumi.Output[Any]:
    """Its value with no dependency, for resources that have that through others. State would name it twice for each."""

    async def value() -> Any:
        return to_input(await resolve(output))

    return pulumi.Output.from_input(value())


def with_secrets(config: Any, secrets: Sequence[str]) -> Any:
    """The config as data, with each value marked that holds one of these."""

    def mark(_: KeyPath, value: Any) -> Any:
        if isinstance(value, Section):
            return map_leaves(value.as_data(), mark)
        text = value.get_secret_value() if isinstance(value, SecretStr) else value
        return Secret(value) if isinstance(text, str | int) and holds_any(str(text), secrets) else value

    return map_leaves(config, mark)


def holds_any(text: str, secrets: Sequence[str]) -> bool:
    return any(secret and secret in text for secret in secrets)


def to_input(value: Any, secret_paths: list[str] | None = None, path: str = "") -> Any:
    """What was rendered, as Pulumi takes it. The property paths of its secrets are added to `secret_paths`."""
    if isinstance(value, Record):
        value = value.plain()
    if isinstance(value, dict):
        return {key: to_input(item, secret_paths, below(path, key)) for key, item in value.items()}
    if not isinstance(value, Marked):
        return value
    if not isinstance(value, Secret):
        return pulumi.Output.from_input(UNKNOWN)
    if secret_paths is not None:
        secret_paths.append(path)
    return pulumi.Output.secret(to_input(value.value))
