# expect: clean
"""asyncio with timers, an executor, and a thread that calls into the loop."""

import asyncio


async def double(number):
    await asyncio.sleep(0.002)
    return 2 * number


async def main():
    loop = asyncio.get_running_loop()

    def from_thread(number):
        return asyncio.run_coroutine_threadsafe(double(number), loop).result()

    assert await asyncio.gather(*(loop.run_in_executor(None, from_thread, n) for n in range(3))) == [0, 2, 4]
    try:
        await asyncio.wait_for(asyncio.Event().wait(), 0.005)
    except asyncio.TimeoutError:
        return
    raise AssertionError("nobody set the event")


asyncio.run(main())
