"""One race of each kind, chosen by the first argument. A second argument corrects it."""

import contextlib
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

fixed = len(sys.argv) > 2
guard = threading.Lock() if fixed else contextlib.nullcontext()
total = 0


def pause():
    """The interpreter can switch threads at any call."""


class Loud:
    def __repr__(self):
        raise SystemExit("the program's own __repr__ was run")


class Ledger:
    def __init__(self):
        self.balances = {"a": 100}
        self.cache = {"key": Loud()}
        self.members = {1: Loud(), 2: Loud()}
        self.done = threading.Event()
        self.result = None

    def balance(self, name):
        return self.balances[name]  # reads the balance

    def charge(self):
        with guard:
            left = self.balance("a") - 1  # opens the window
            pause()
            self.balances["a"] = left  # writes the balance

    def evict(self):
        with guard:
            if "key" in self.cache:
                pause()
                del self.cache["key"]

    def count(self):
        with guard:
            for _ in self.members:
                pause()

    def join(self):
        with guard:
            self.members[3] = Loud()

    def finish(self):
        if not fixed:
            self.done.set()
        pause()
        self.result = Loud()
        self.done.set()

    def collect(self):
        self.done.wait()
        assert self.result is not None


def add():
    global total
    with guard:
        value = total
        pause()
        total = value + 1


def run(*jobs):
    threads = [threading.Thread(target=job, name=name) for job, name in zip(jobs, "ab")]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


ledger = Ledger()
if sys.argv[1] == "item":
    run(ledger.charge, ledger.charge)
    assert ledger.balances["a"] == 98
elif sys.argv[1] == "global":
    run(add, add)
    assert total == 2
elif sys.argv[1] == "check":
    run(ledger.evict, ledger.evict)
elif sys.argv[1] == "loop":
    run(ledger.count, ledger.join)
elif sys.argv[1] == "publish":
    run(ledger.finish, ledger.collect)
else:
    with ThreadPoolExecutor(2, "pool") as pool:
        for future in [pool.submit(ledger.evict) for _ in range(2)]:
            future.result()
