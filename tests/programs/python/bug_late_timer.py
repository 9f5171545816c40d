# expect: exception
# mentions: task use reads steps at bug_late_timer.py:18 in use before task prepare writes it
"""Two short sleeps end before one long one, unless the loop wakes late from the first."""

import asyncio

steps = []


async def prepare():
    await asyncio.sleep(0.01)
    await asyncio.sleep(0.01)
    steps.append("prepared")


async def use():
    await asyncio.sleep(0.03)
    assert steps


async def main():
    await asyncio.gather(prepare(), use())


asyncio.run(main())
