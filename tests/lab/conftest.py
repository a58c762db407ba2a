"""Fixtures that make labs, and take them down whatever happens."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from kubewright.lab.api import Lab

MakeLab = Callable[..., "Lab"]


def _factory() -> Iterator[MakeLab]:
    # Imported late: this file is also loaded on systems where the lab's modules are not.
    from kubewright.lab.api import Lab

    with ExitStack() as cleanup:
        yield lambda *shape, **options: cleanup.enter_context(Lab.temporary(*shape, **options))


@pytest.fixture(scope="module")
def make_lab() -> Iterator[MakeLab]:
    """`make_lab(nodes=3, masters=1, kubernetes=..., programs=...)`: a lab that lasts until the module ends."""
    yield from _factory()


@pytest.fixture
def fresh_lab() -> Iterator[MakeLab]:
    """Like `make_lab`, for a lab that lasts until the test ends."""
    yield from _factory()
