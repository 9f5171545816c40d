# expect: clean
"""A generator that set-up has seeded, or whose state it has saved, goes on with its own sequence."""

import random

random.seed(7)
saved = random.Random()
state = saved.getstate()

# gilstress: snapshot
assert random.random() == random.Random(7).random()
first = saved.random()
saved.setstate(state)
assert saved.random() == first
