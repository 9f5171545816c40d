# expect: clean
"""A short timer interrupts a long sleep, so both must follow the same clock."""

import signal
import time


def ring(*_):
    raise TimeoutError


signal.signal(signal.SIGALRM, ring)
try:
    signal.setitimer(signal.ITIMER_REAL, 0.01)
    time.sleep(30)
    raise AssertionError("slept through the alarm")
except TimeoutError:
    pass
