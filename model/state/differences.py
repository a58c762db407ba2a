"""Where two versions of a property differ."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from kubewright.model.state.props import below


class Difference(NamedTuple):
    keys: tuple[str, ...]
    path: str
    """The keys, as Pulumi spells them."""
    old: Any
    new: Any

    @property
    def how(self) -> str:
        return "ADD" if self.old is None else "DELETE" if self.new is None else "UPDATE"


def differences(key: str, old: Any, new: Any, closed: Collection[str] = ()) -> Iterator[Difference]:
    """A path is shown in a preview, so none leads into the `closed` ones, whose keys may be secret too."""

    def within(keys: tuple[str, ...], path: str, old: Any, new: Any) -> Iterator[Difference]:
        if old == new:
            return
        if isinstance(old, dict) and isinstance(new, dict) and path not in closed and _can_spell([*old, *new]):
            for name in sorted({*old, *new}):
                yield from within((*keys, name), below(path, name), old.get(name), new.get(name))
        else:
            yield Difference(keys, path, old, new)

    return within((key,), key, old, new)


def _can_spell(keys: list[str]) -> bool:
    return not any(character in key for key in keys for character in '"\\')
