"""Running steps side by side, and waiting."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Iterable
from typing import TypeVar

from kubewright.model.errors import KubewrightError

T = TypeVar("T")


async def gather(steps: Iterable[Awaitable[T]]) -> list[T]:
    """Let every step end, so that none is left half done by another's failure, and report every failure."""
    results = await asyncio.gather(*steps, return_exceptions=True)
    errors = [result for result in results if isinstance(result, BaseException)]
    for error in errors:
        if not isinstance(error, KubewrightError):
            raise error
    if len(errors) > 1:
        raise KubewrightError("\n".join(dict.fromkeys(str(error) for error in errors)))
    if errors:
        raise errors[0]
    return [result for result in results if not isinstance(result, BaseException)]


async def attempts(limit: float, pause: float = 0.5) -> AsyncIterator[float]:
    """Yields the seconds gone by, at least once, until the limit has passed."""
    start = time.monotonic()
    while True:
        yield time.monotonic() - start
        if time.monotonic() - start >= limit:
            return
        await asyncio.sleep(pause)
