"""The thread allows for a loop that closes at any moment."""

import asyncio
import hashlib
import threading


def settle(future, result):
    if not future.cancelled():
        future.set_result(result)


def call_and_report(loop, future, function, argument):
    result = function(argument)
    try:
        loop.call_soon_threadsafe(settle, future, result)
    except RuntimeError:
        if not loop.is_closed():
            raise


def in_thread(function, argument):
    loop = asyncio.get_running_loop()
    future = loop.create_future()
    threading.Thread(target=call_and_report, args=(loop, future, function, argument)).start()
    return future


def derive_key(rounds):
    return hashlib.pbkdf2_hmac("sha256", b"phrase", b"salt", rounds)


async def first_key():
    calls = [in_thread(derive_key, rounds) for rounds in (10, 20000)]
    done, pending = await asyncio.wait(calls, return_when=asyncio.FIRST_COMPLETED)
    for call in pending:
        call.cancel()
    return done.pop().result()


def main():
    assert len(asyncio.run(first_key())) == 32


if __name__ == "__main__":
    main()
