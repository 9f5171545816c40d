# expect: clean
# runs: 40
"""No delay changes the order of callbacks, of timers or of a stream's bytes, or makes a socketpair() late."""

import asyncio
import select
import socket


async def main():
    loop = asyncio.get_running_loop()
    seen = []
    for number in range(3):
        loop.call_later(0.001 * (number + 1), seen.append, 3 + number)
        loop.call_soon(seen.append, number)
    await asyncio.sleep(0.004)
    assert seen == list(range(6))

    async def echo(reader, writer):
        writer.write(await reader.read())
        writer.close()

    server = await asyncio.start_server(echo, "127.0.0.1", 0)
    reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
    for number in range(4):
        writer.write(bytes([number]))
        await asyncio.sleep(0)
    writer.write_eof()
    assert await asyncio.wait_for(reader.read(), 5) == bytes(range(4))
    writer.close()
    server.close()


asyncio.run(main())
left, right = socket.socketpair()
left.send(b"x")
assert select.select([left, right], [], [], 0)[0] == [right]
