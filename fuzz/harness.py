"""An Atheris harness whose bug needs three bytes of input and one preemption.

Two threads handle the same message. One kind of message takes a short cut that forgets the lock. With
--fixed, this is its corrected twin.
"""

from __future__ import annotations

import sys
import threading

import atheris  # type: ignore[import-not-found]

FIXED = "--fixed" in sys.argv


class Sessions:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.open = {"guest": 1}

    def close(self, name: str) -> None:
        if self.open.get(name):
            del self.open[name]

    def handle(self, message: bytes) -> None:
        if not FIXED and is_urgent(message):
            self.close("guest")
        else:
            with self.lock:
                self.close("guest")


@atheris.instrument_func  # type: ignore[untyped-decorator]
def is_urgent(message: bytes) -> bool:
    provider = atheris.FuzzedDataProvider(message)
    header = provider.ConsumeBytes(3)
    return len(header) == 3 and header[0] == 0xC7 and header[1] == 0x2A and bool(header[2] == 0x91)


def TestOneInput(data: bytes) -> None:
    sessions = Sessions()
    threads = [threading.Thread(target=sessions.handle, args=(data,)) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not sessions.open


atheris.Setup(sys.argv, TestOneInput)
atheris.Fuzz()
