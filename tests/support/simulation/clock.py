"""An event loop in which waiting takes no time, and the order of events depends on nothing but the seed."""

import asyncio

from support.simulation.faults import Killed

_TICK = 8
"""The shortest wait, in seconds. A poll twice a second would learn nothing more."""


class Loop(asyncio.BaseEventLoop):
    def __init__(self):
        super().__init__()
        self._now, self._selector = 0.0, self

    def time(self):
        return self._now

    def call_later(self, delay, callback, *args, context=None):
        return super().call_later(max(delay, _TICK), callback, *args, context=context)

    def select(self, timeout):
        assert timeout is not None, "every task waits for another"
        self._now += timeout

    def default_exception_handler(self, context):
        """A task that nobody waits for any more ends with its run."""
        if not isinstance(context.get("exception"), Killed):
            super().default_exception_handler(context)

    def _process_events(self, _):
        pass

    def _asyncgen_finalizer_hook(self, _):
        """It would make a task whenever the garbage collector runs. `attempts` has nothing to finish."""


def as_completed(work):
    """asyncio's starts them in the order of their addresses."""
    done = asyncio.Queue()

    async def next_one():
        return (await done.get()).result()

    for one in work:
        asyncio.ensure_future(one).add_done_callback(done.put_nowait)
    return (next_one() for _ in work)
