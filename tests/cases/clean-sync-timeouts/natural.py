"""Condition, Event, Queue and Semaphore with timeouts. Any timeout may fire: every wait retries."""

import gc
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

items, go, done = queue.Queue(maxsize=2), threading.Event(), threading.Condition()
slots, totals = threading.Semaphore(1), []


def producer(base):
    while not go.wait(0.002):
        pass
    for value in list(range(base, base + 30)) + [None]:
        node = {"value": value}
        node["self"] = node
        while True:
            try:
                items.put(node, timeout=0.002)
                break
            except queue.Full:
                pass


def consumer():
    total = 0
    while True:
        try:
            value = items.get(timeout=0.002)["value"]
        except queue.Empty:
            continue
        if value is None:
            break
        while not slots.acquire(timeout=0.002):
            pass
        total += value
        slots.release()
    with done:
        totals.append(total)
        done.notify_all()


with ThreadPoolExecutor(4) as pool:
    jobs = [pool.submit(producer, 0), pool.submit(producer, 30), pool.submit(consumer), pool.submit(consumer)]
    assert not threading.Event().wait(0.005)  # a timeout that must expire
    go.set()
    gc.collect()
    with done:
        while len(totals) < 2:
            done.wait(0.002)
    for job in jobs:
        job.result()
assert sum(totals) == sum(range(60))
