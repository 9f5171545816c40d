# expect: clean
# exact: yes
# runs: 5
# options: --timeout 10
# library: spinning_pool.c
# Thousands of spins in each run. If each had to wait for the watchdog, the run would count as hung.
import ctypes
import os
import threading

ROUNDS = 250
pool = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libspinning_pool.so"))


def add() -> None:
    for _ in range(ROUNDS):
        pool.pool_add(1, 2, 3)


pool.pool_start()
other = threading.Thread(target=add)
other.start()
add()
other.join()
assert pool.pool_stop() == 2 * ROUNDS * 6
