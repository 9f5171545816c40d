"""A search learns where threads spin, and a replay in a new process takes the same steps without that."""

import pytest

from .command import Stress, Write
from .settings import PROGRAMS, SEARCH_RUNS
from .toolchain import Toolchain

# The race comes after many spins, so that one yield more or less would move it.
RACE_AFTER_SPINS = """
import ctypes, sys, threading

pool = ctypes.CDLL(sys.argv[1])
balance = 0

def read():
    return balance

def work(rounds):
    global balance
    for _ in range(rounds):
        pool.pool_add(1, 2, 3)
    balance = read() + abs(1)

pool.pool_start()
threads = [threading.Thread(target=work, args=(rounds,)) for rounds in (4, 6)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
pool.pool_stop()
assert balance == 2
"""


@pytest.mark.parametrize("optimisation", ["-Os", "-O2"])
def test_replay_needs_nothing_that_the_search_learnt(
    stress: Stress, toolchain: Toolchain, write: Write, optimisation: str
) -> None:
    library = toolchain.library(PROGRAMS / "native/spinning_pool.c", optimisation)
    outcome = stress.search(write("race.py", RACE_AFTER_SPINS), library, runs=SEARCH_RUNS)
    failure = outcome.assert_found("exception")
    assert outcome.target["warnings"] == []
    for _ in range(3):
        again = stress("replay", failure["replay"])
        assert again.status == 1 and "diverged" not in again.output
