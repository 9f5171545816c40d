# expect: exception
# interpreters: free-threaded
# options: --mode controlled
"""Lines are still scheduling points after the program has taken every id, and given one back."""

import sys
import threading

for tool in range(6):
    sys.monitoring.use_tool_id(tool, "mine")
sys.monitoring.free_tool_id(1)
total = 0


def add_one() -> None:
    global total
    seen = total
    total = seen + 1


threads = [threading.Thread(target=add_one) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert total == 2
