"""A config that holds other resources' outputs, which a preview may not know yet.

Each unknown value is stood in for by an address that no host can have. The cluster is rendered with those, and only
the properties in which one turns up are unknown. So one new VM does not make every node preview as changed.
"""

import asyncio
import ipaddress
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pulumi
from pulumi.output import UNKNOWN

KeyPath = tuple[str | int, ...]
_FIRST_STAND_IN = ipaddress.ip_address("254.254.0.1")
_STAND_IN = re.compile(r"\b254\.254\.\d+\.\d+")


def outputs_in(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, pulumi.Output[Any]]]:
    if isinstance(value, pulumi.Output):
        yield path, value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from outputs_in(item, (*path, key))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from outputs_in(item, (*path, index))


def substitute(value: Any, values: Mapping[KeyPath, Any], path: KeyPath = ()) -> Any:
    if path in values:
        return values[path]
    if isinstance(value, Mapping):
        return {key: substitute(item, values, (*path, key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [substitute(item, values, (*path, index)) for index, item in enumerate(value)]
    return value


def stand_ins(paths: list[KeyPath]) -> dict[KeyPath, Any]:
    def stand_in(path: KeyPath, index: int) -> Any:
        address = str(_FIRST_STAND_IN + index)
        return 22 if path[-1] == "port" else f"http://{address}" if path[-1] in ("proxy", "fileServer") else address

    return {path: stand_in(path, index) for index, path in enumerate(paths)}


@dataclass(frozen=True)
class Marks:
    """Makes rendered text secret or unknown where a value that went into it was."""

    secrets: tuple[str, ...]
    has_unknowns: bool

    @classmethod
    def of(cls, secrets: list[str], *, has_unknowns: bool = False) -> "Marks":
        return cls(tuple(filter(None, map(_letters, secrets))), has_unknowns)

    def __add__(self, other: "Marks") -> "Marks":
        return Marks(self.secrets + other.secrets, self.has_unknowns or other.has_unknowns)

    def is_unknown(self, text: str) -> bool:
        return self.has_unknowns and bool(_STAND_IN.search(text))

    def apply(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.apply(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.apply(item) for item in value]
        if not isinstance(value, str):
            return value
        if self.is_unknown(value):
            return _unknown()
        return pulumi.Output.secret(value) if any(secret in _letters(value) for secret in self.secrets) else value


def _letters(text: str) -> str:
    """What is left of a value however it was quoted or escaped."""
    return re.sub(r"[\W_]", "", text)


def _unknown() -> pulumi.Output[Any]:
    return pulumi.Output.from_input(UNKNOWN)


def is_rendered(path: KeyPath) -> bool:
    """Whether a value can end up in a file or an object. A login cannot, and would only hide what resembles it."""
    return "ssh" not in path


async def resolve(outputs: Mapping[KeyPath, pulumi.Output[Any]]) -> tuple[dict[KeyPath, Any], Marks]:
    values, secrets, has_unknowns = stand_ins(list(outputs)), [], False
    for path, output in outputs.items():
        value, is_known, is_secret = await asyncio.gather(output.future(), output.is_known(), output.is_secret())
        has_unknowns |= not is_known
        if is_known:
            values[path] = value
            secrets += [str(value)] * (is_secret and is_rendered(path))
    return values, Marks.of(secrets, has_unknowns=has_unknowns)
