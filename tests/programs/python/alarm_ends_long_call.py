# expect: clean
# runs: 4
"""The usual timeout: SIGALRM ends a long call into C, and a sleep that has no wrapper."""

import os
import re
import signal
import tempfile


def give_up(*_):
    raise TimeoutError


def times_out(call):
    signal.setitimer(signal.ITIMER_REAL, 0.15)
    try:
        call()
    except TimeoutError:
        return True
    return False


fifo = os.path.join(tempfile.mkdtemp(), "fifo")
os.mkfifo(fifo)
signal.signal(signal.SIGALRM, give_up)
assert times_out(lambda: re.match(r"(a+)+$", "a" * 60 + "b"))
assert times_out(lambda: open(fifo))
