# expect: clean
# interpreters: all
"""Threads make progress under a trace function, which sees each call once."""

import sys
import threading

calls = []


def trace(frame, event, _):
    if event == "call" and frame.f_code is step.__code__:
        calls.append(event)
    return trace


def step():
    pass


def work():
    sys.settrace(trace)
    for _ in range(5):
        step()
    sys.settrace(None)


other = threading.Thread(target=work)
other.start()
work()
other.join()
assert len(calls) == 10
