"""How long jobs tell the operator what they are doing. The CLI draws it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Reporter:
    """Says nothing. Its methods are called from several threads."""

    def note(self, text: str) -> None:
        pass

    @contextmanager
    def transfer(self, name: str) -> Iterator[Callable[[int, int | None], None]]:
        yield lambda done, total: None
