"""What a thread can do to the events in a few shared slots, and how threads are started.

Each operation is correct in any order and on any thread, so a failure is the library's. A finding's script is
put together from the statements of this file that it needs.
"""

import ctypes
import gc
import threading
import weakref
from typing import Any, Callable

new_event: Callable[[], Any]
slots: Any = [None] * 3
mailbox: Any = []
references: Any = []
callbacks: Any = []
libc = ctypes.CDLL(None)


def enqueue(slot: int) -> None:
    slots[slot] = new_event()  # noqa: F821


def wait(slot: int) -> None:
    event = slots[slot]
    if event is not None:
        event.wait()


def put_in_cycle(slot: int) -> None:
    cycle = [slots[slot]]
    cycle.append(cycle)


def refer_to_itself(slot: int) -> None:
    event = slots[slot]
    if event is not None:
        event.itself = event


def refer_weakly(slot: int) -> None:
    event = slots[slot]
    if event is not None:
        references.append(weakref.ref(event, lambda dead: [other() for other in references]))


def hand_over(slot: int) -> None:
    mailbox.append(slots[slot])
    slots[slot] = None


def take_over(slot: int) -> None:
    try:
        slots[slot] = mailbox.pop()
    except IndexError:
        pass


def drop(slot: int) -> None:
    slots[slot] = None


def collect(number: int) -> None:
    gc.collect(min(number, 1))


def drop_in_callback(slot: int) -> None:
    event, called = slots[slot], threading.Event()

    def on_completion(status: int) -> None:
        drop(slot)
        called.set()

    if event is not None:
        callbacks.append(called)
        event.set_callback(0, on_completion)  # 0 is CL_COMPLETE


def python_thread(body: Callable[[], None]) -> Callable[[], object]:
    thread = threading.Thread(target=body, name=body.__name__)
    thread.start()
    return thread.join


def native_thread(body: Callable[[], None]) -> Callable[[], object]:
    handle, start = ctypes.c_void_p(), ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda unused: body())
    libc.pthread_create(ctypes.byref(handle), None, start, None)
    return lambda: (libc.pthread_join(handle, None), start)


def await_callbacks() -> None:
    for called in callbacks:
        called.wait()


OPERATIONS = [
    enqueue,
    wait,
    put_in_cycle,
    refer_to_itself,
    refer_weakly,
    hand_over,
    take_over,
    drop,
    collect,
    drop_in_callback,
    enqueue,  # the others do little without it
    enqueue,
]
THREADS = {"first": python_thread, "second": python_thread, "third": native_thread, "fourth": native_thread}
