"""relay.py SECONDS LISTEN_ADDRESS PORT=ADDRESS...: passes SSH on to hosts, with a round trip that much longer.

The kernel may have no netem. This delays bytes and not packets, so TCP's handshake and slow start cost nothing.
"""

import asyncio
import sys
import time
from contextlib import suppress
from functools import partial


async def pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float) -> None:
    # SSH's own window bounds what waits here.
    queue = asyncio.Queue[tuple[float, bytes]]()

    async def read() -> None:
        with suppress(OSError):
            while data := await reader.read(1 << 20):
                queue.put_nowait((time.monotonic() + delay, data))
        queue.put_nowait((time.monotonic() + delay, b""))

    reading = asyncio.create_task(read())
    with suppress(OSError):
        while True:
            due, data = await queue.get()
            await asyncio.sleep(due - time.monotonic())
            if not data:
                break
            writer.write(data)
            await writer.drain()
    reading.cancel()
    writer.close()


async def serve(delay: float, address: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    far_reader, far_writer = await asyncio.open_connection(address, 22, limit=1 << 20)
    await asyncio.gather(pump(reader, far_writer, delay), pump(far_reader, writer, delay))


async def main(round_trip: float, listen: str, pairs: list[str]) -> None:
    for port, address in (pair.split("=") for pair in pairs):
        await asyncio.start_server(partial(serve, round_trip / 2, address), listen, int(port), limit=1 << 20)
    print("listening", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(float(sys.argv[1]), sys.argv[2], sys.argv[3:]))
