# expect: clean
# interpreters: gil
# runs: 8
"""The program has all of its limit on address space, and not much more. So does a child that inherits it."""

import resource
import subprocess
import sys
import threading

MEGABYTE = 1 << 20
LIMIT = 120 * MEGABYTE

resource.setrlimit(resource.RLIMIT_AS, (LIMIT, LIMIT))
assert resource.getrlimit(resource.RLIMIT_AS) == (LIMIT, LIMIT)
threads = [threading.Thread(target=lambda: [str(number) for number in range(1000)]) for _ in range(3)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()

assert len(bytes(LIMIT // 4)) == LIMIT // 4
try:
    bytes(2 * LIMIT)
except MemoryError:
    pass
else:
    raise AssertionError("the limit has no effect")

check = f"import resource; assert resource.getrlimit(resource.RLIMIT_AS)[0] == {LIMIT}"
subprocess.run([sys.executable, "-c", check], check=True)
