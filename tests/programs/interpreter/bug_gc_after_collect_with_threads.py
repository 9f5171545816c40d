# expect: exception
# summary: collected
"""Two other threads could hold the threshold's worth of containers between them."""

import gc
import threading
import weakref


class Node:
    pass


def work() -> None:
    for _ in range(4):
        batch = [Node() for _ in range(gc.get_threshold()[0] * 6 // 10)]
        del batch


gc.collect()
node = Node()
node.me = node
ref = weakref.ref(node)
del node
threads = [threading.Thread(target=work) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert ref() is not None, "collected"
