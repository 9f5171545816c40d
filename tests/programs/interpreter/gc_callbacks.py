# expect: clean
"""gc.callbacks holds only what the program has put there."""

import gc

assert gc.callbacks == []
phases = []
gc.disable()
gc.callbacks.append(lambda phase, details: phases.append((phase, details["generation"])))
gc.collect()
gc.callbacks.clear()
gc.collect()
assert phases == [("start", 2), ("stop", 2)]
