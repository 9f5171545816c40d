# expect: clean
# exact: yes
# options: --no-snapshot
# runs: 3
"""A new process has the usual scheduling policy, may set its affinity, and may start a session."""

import os

one = {max(os.sched_getaffinity(0))}
os.sched_setaffinity(0, one)
assert os.sched_getaffinity(0) == os.sched_getaffinity(os.getpid()) == one

assert os.sched_getscheduler(0) == os.SCHED_OTHER
os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
assert os.sched_getscheduler(0) == os.SCHED_BATCH

os.setsid()
assert os.getsid(0) == os.getpgid(0) == os.getpid()
