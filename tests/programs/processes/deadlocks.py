"""Deadlocks that span processes. The argument names one."""

import fcntl
import multiprocessing
import sys
import tempfile
from typing import Any

context = multiprocessing.get_context("fork")


def take_both(first: Any, second: Any) -> None:
    with first, second:
        pass


def lock_both(first: str, second: str) -> None:
    with open(first, "w") as one, open(second, "w") as other:
        fcntl.flock(one, fcntl.LOCK_EX)
        fcntl.flock(other, fcntl.LOCK_EX)


def in_both_orders(work: Any, a: Any, b: Any) -> None:
    workers = [context.Process(target=work, args=pair) for pair in [(a, b), (b, a)]]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def semaphores() -> None:
    in_both_orders(take_both, context.Lock(), context.Lock())


def files() -> None:
    with tempfile.TemporaryDirectory() as folder:
        in_both_orders(lock_both, f"{folder}/a", f"{folder}/b")


def join_with_lock() -> None:
    lock = context.Lock()
    with lock:
        worker = context.Process(target=lock.acquire)
        worker.start()
        worker.join()


def join_before_read() -> None:
    queue = context.Queue()
    worker = context.Process(target=queue.put, args=(bytes(1 << 20),))
    worker.start()
    worker.join()
    queue.get()


globals()[sys.argv[1]]()
