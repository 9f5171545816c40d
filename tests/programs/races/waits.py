"""Waits that never end, chosen by the first argument, and loops that only look as if they did not."""

import os
import sys
import threading
import time

flags = {"a": False, "b": False}
registry_lock = threading.Lock()


class Account:
    def __init__(self):
        self.lock = threading.Lock()

    def register(self):
        with self.lock:
            time.sleep(0)
            with registry_lock:
                pass

    def audit(self):
        with registry_lock:
            time.sleep(0)
            with self.lock:
                pass


def spin():
    while not flags["a"]:
        os.sched_yield()


def poll(wanted, given):
    while not flags[wanted]:
        time.sleep(0.01)
    flags[given] = True


def count():
    for _ in range(5000):
        os.sched_yield()


def await_deadline():
    end = time.monotonic() + 5
    while time.monotonic() < end:
        time.sleep(0.001)


def answer_late():
    time.sleep(100)
    flags["a"] = True


account = Account()
jobs = {
    "locks": [account.register, account.audit],
    "spin": [spin],
    "polls": [lambda: poll("a", "b"), lambda: poll("b", "a")],
    "count": [count],
    "deadline": [await_deadline],
    "late": [lambda: poll("a", "b"), answer_late],
}[sys.argv[1]]
threads = [threading.Thread(target=job, name=name) for job, name in zip(jobs, "ab")]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
