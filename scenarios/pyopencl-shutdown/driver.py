"""Three ways to leave OpenCL work unfinished, and the safe form of each.

The parameter "fault" names the one that a variant commits. Without it, all three are done safely.
"""

from __future__ import annotations

import threading
import zlib
from types import SimpleNamespace

import pyopencl as cl

DATA = bytes(range(256)) * 64  # Large enough that zlib.crc32 releases the GIL.
POLLS = 8
COMPLETE = cl.command_execution_status.COMPLETE


def setup(scenario: SimpleNamespace) -> None:
    platform, device = scenario.device
    context = scenario.context = cl.Context([cl.get_platforms()[platform].get_devices()[device]])
    scenario.queue = cl.CommandQueue(context)
    scenario.buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, len(DATA))
    cl.enqueue_copy(scenario.queue, scenario.buffer, DATA)


def start_read(scenario: SimpleNamespace, host: bytearray, *wait_for: cl.Event) -> cl.NannyEvent:
    return cl.enqueue_copy(scenario.queue, host, scenario.buffer, wait_for=list(wait_for), is_blocking=False)


def gated_copy(scenario: SimpleNamespace, safely: bool) -> None:
    """Read the buffer once another thread has opened a gate."""
    gate = cl.UserEvent(scenario.context)
    opener = threading.Thread(target=gate.set_status, args=(COMPLETE,), name="opener")
    opener.start()
    host = bytearray(len(DATA))
    event = start_read(scenario, host, gate)
    if safely:
        event.wait()
    # The destructor waits for the copy and keeps the GIL, which the opener may still need.
    del event
    opener.join()
    assert host == DATA


def notified_copy(scenario: SimpleNamespace, safely: bool) -> None:
    """Read the buffer, and have another thread take its checksum when that is done."""
    host = bytearray(len(DATA))
    event = start_read(scenario, host)
    checksums: list[int] = []

    def on_complete(status: int) -> None:
        checksums.append(zlib.crc32(host))

    def notify() -> None:
        event.wait()
        on_complete(event.command_execution_status)

    if safely:
        notifier = threading.Thread(target=notify, name="notifier")
        notifier.start()
        notifier.join()
        assert checksums == [zlib.crc32(DATA)]
    else:
        # PyOpenCL calls back on a detached thread, which may need the GIL during or after Py_Finalize.
        event.set_callback(COMPLETE, on_complete)
        event.wait()


def background_copies(scenario: SimpleNamespace, safely: bool) -> None:
    """Poll the buffer from a daemon thread, and return once it has been read."""
    was_read = threading.Event()
    stop = threading.Event()

    def poll() -> None:
        for _ in range(POLLS):
            # Releases the GIL, and takes it back in a C++ destructor, where the thread cannot be ended.
            start_read(scenario, bytearray(len(DATA))).wait()
            was_read.set()
            if stop.is_set():
                return

    poller = threading.Thread(target=poll, name="poller", daemon=True)
    poller.start()
    was_read.wait()
    if safely:
        stop.set()
        poller.join()


USES = {"dropped-event": gated_copy, "callback": notified_copy, "daemon": background_copies}


def main(scenario: SimpleNamespace) -> None:
    if "fault" in scenario.params:
        USES[scenario.params["fault"]](scenario, safely=False)
    else:
        for use in USES.values():
            use(scenario, safely=True)
