# expect: exception
# mentions: task handle-2 reads made at bug_late_arrival.py:12 in handle, waits, and writes it
"""Two clients come 10 ms apart, so only a delay lets both find that there is no connection yet."""

import asyncio

made = []


async def handle(reader, writer):
    await reader.readline()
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
    server = await asyncio.start_server(handle, "127.0.0.1", 0)
    port = server.sockets[0].getsockname()[1]
    await asyncio.gather(client(port, 0), client(port, 0.01))
    server.close()
    assert len(made) == 1


asyncio.run(main())
