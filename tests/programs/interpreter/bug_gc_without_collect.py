# expect: exception
# summary: collected
"""With no gc.collect() before it, a collection may start at any container."""

import weakref


class Node:
    pass


def is_alive(ref: "weakref.ref[Node]") -> bool:
    return ref() is not None


node = Node()
node.me = node
ref = weakref.ref(node)
del node
kept = [Node() for _ in range(10)]
assert is_alive(ref), "collected"
