"""Fails with the order in which the collector found its cycles, after many names have gone through CPython's
cache of type attributes. That cache drops a name at a time that depends on addresses."""

import gc
import threading

order: list = []


class Cycle:
    def __init__(self, number: int) -> None:
        self.number, self.itself = number, self

    def __del__(self) -> None:
        order.append(self.number)


def work() -> None:
    for number in range(6000):
        getattr(order, f"name{number}", None)
        Cycle(number)
    gc.collect()


thread = threading.Thread(target=work)
thread.start()
thread.join()
raise KeyError(hash(tuple(order)))
