"""Keeps one harmless race from printing a traceback.

When a connection drops with data still buffered, asyncssh schedules an abort of its transport. If asyncio finishes
closing the transport first, the abort raises, though there is nothing left to do.
"""

import asyncio
from typing import Any
from weakref import WeakSet

_filtered: WeakSet[asyncio.AbstractEventLoop] = WeakSet()


def ignore_late_aborts() -> None:
    """Every other report goes where it went before."""
    loop = asyncio.get_running_loop()
    if loop in _filtered:
        return
    _filtered.add(loop)
    previous = loop.get_exception_handler()

    def handle(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        if isinstance(context.get("exception"), AttributeError) and "Transport.abort(" in context["message"]:
            return
        if previous:
            previous(loop, context)
        else:
            loop.default_exception_handler(context)

    loop.set_exception_handler(handle)
