# expect: clean
"""Threads that allocate little cannot bring a collection about either."""

import gc
import threading
import weakref


class Node:
    pass


gc.collect()
node = Node()
node.me = node
ref = weakref.ref(node)
del node
threads = [threading.Thread(target=lambda: [Node() for _ in range(10)]) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert ref() is not None
