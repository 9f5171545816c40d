# expect: clean
"""gc.collect() sets the count to 0, so no collection starts until the threshold's worth of containers."""

import gc
import weakref


class Node:
    pass


def drop_a_cycle() -> "weakref.ref[Node]":
    node = Node()
    node.me = node
    return weakref.ref(node)


gc.collect()
ref = drop_a_cycle()
for _ in range(2000):
    Node()  # Each is freed at once, and so takes its count away again.
kept = [Node() for _ in range(10)]
assert ref() is not None
assert gc.get_count()[0] < gc.get_threshold()[0]
gc.collect()
assert ref() is None
