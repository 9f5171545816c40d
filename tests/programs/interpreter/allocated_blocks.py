# expect: clean
"""sys.getallocatedblocks() and tracemalloc both see objects come and go."""

import sys
import tracemalloc

before = sys.getallocatedblocks()
objects = [object() for _ in range(1000)]
assert sys.getallocatedblocks() > before + 900
del objects
assert sys.getallocatedblocks() < before + 100

tracemalloc.start()
objects = [object() for _ in range(1000)]
with_objects = tracemalloc.get_traced_memory()[0]
del objects
assert tracemalloc.get_traced_memory()[0] <= with_objects - 1000 * sys.getsizeof(object())
tracemalloc.stop()
sys._debugmallocstats()
