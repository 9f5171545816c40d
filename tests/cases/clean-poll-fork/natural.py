"""multiprocessing (forked before any thread exists), then a polling loop and a busy-wait on a flag."""

import multiprocessing
import time
from concurrent.futures import ThreadPoolExecutor

state = {"results": 0, "started": False}


def child(inbox, outbox):
    for n in iter(inbox.get, None):
        outbox.put(n * n)


def collect(outbox):
    state["started"] = True
    total = 0
    for _ in range(20):
        total += outbox.get()
        state["results"] += 1  # only this thread writes
    return total


context = multiprocessing.get_context("fork")
inbox, outbox = context.Queue(), context.Queue()
children = [context.Process(target=child, args=(inbox, outbox)) for _ in range(2)]
for process in children:
    process.start()
with ThreadPoolExecutor(1) as pool:
    job = pool.submit(collect, outbox)
    while not state["started"]:  # spins without blocking: a scheduler must be fair to get past it
        pass
    for n in list(range(20)) + [None, None]:
        inbox.put(n)
    while state["results"] < 20:
        time.sleep(0.001)
    assert job.result() == sum(n * n for n in range(20))
for process in children:
    process.join()
    assert process.exitcode == 0
