# expect: clean
# runs: 60
"""The twin of bug_late_arrival.py, with a lock around the check and what follows from it."""

import asyncio
import functools

made = []


async def handle(lock, reader, writer):
    await reader.readline()
    async with lock:
        if not made:
            await asyncio.sleep(0)
            made.append("connection")
    writer.write(b"done\n")
    writer.close()


async def client(port, delay):
    await asyncio.sleep(delay)
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(b"hello\n")
    await reader.readline()
    writer.close()


async def main():
    server = await asyncio.start_server(functools.partial(handle, asyncio.Lock()), "127.0.0.1", 0)
    port = server.sockets[0].getsockname()[1]
    await asyncio.gather(client(port, 0), client(port, 0.01))
    server.close()
    assert len(made) == 1


asyncio.run(main())
