"""Two threads each apply a Python operator a few times, through the engine's worker."""

from __future__ import annotations

import ctypes
import os
import threading
from types import SimpleNamespace

LAYERS = 4

Callback = ctypes.CFUNCTYPE(None, ctypes.c_long)


class Double:
    """One call of a custom operator."""

    def __init__(self, value: int) -> None:
        self.value = value
        self.done = threading.Event()


# The operators that the engine has been given and has not yet released.
operators: dict[int, Double] = {}


@Callback
def forward(key: int) -> None:
    operator = operators[key]
    operator.value *= 2
    operator.done.set()


@Callback
def release(key: int) -> None:
    del operators[key]


def setup(scenario: SimpleNamespace) -> None:
    path = os.path.join(scenario.build_dir, "libengine.so")
    # PyDLL keeps the GIL during a call, as MXNet's Cython binding does. CDLL releases it.
    scenario.push = ctypes.PyDLL(path).engine_push
    scenario.push.argtypes = [ctypes.c_void_p, Callback, Callback, ctypes.c_long]
    scenario.push.restype = None
    library = ctypes.CDLL(path)
    scenario.stop = library.engine_stop
    scenario.stop.argtypes = [ctypes.c_void_p]
    scenario.stop.restype = None
    library.engine_start.restype = ctypes.c_void_p
    scenario.engine = library.engine_start()


def run(scenario: SimpleNamespace, worker: int) -> None:
    value = 1
    for layer in range(LAYERS):
        key = worker * LAYERS + layer
        operator = operators[key] = Double(value)
        scenario.push(scenario.engine, forward, release, key)
        operator.done.wait()
        value = operator.value
    assert value == 2**LAYERS, value


def check(scenario: SimpleNamespace) -> None:
    scenario.stop(scenario.engine)
    assert not operators, f"operators never released: {sorted(operators)}"
