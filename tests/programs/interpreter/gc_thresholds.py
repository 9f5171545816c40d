# expect: clean
# interpreters: gil
"""A raised threshold and gc.freeze() each rule a collection out, and a low threshold promises one."""

import gc


class Node:
    pass


def count_collections(containers: int) -> int:
    before = len(phases)
    kept = [Node() for _ in range(containers)]
    del kept
    return len(phases) - before


phases = []
gc.callbacks.append(lambda phase, _: phases.append(phase))
gc.set_threshold(50_000)
assert count_collections(100) == 0
gc.set_threshold(100)
assert count_collections(300) > 0
gc.freeze()
assert count_collections(10) == 0
