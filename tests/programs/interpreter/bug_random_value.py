# expect: exception
"""It fails only in a run that draws a certain pair, from generators that were made before the snapshot."""

import random

own = random.Random()

# gilstress: snapshot
assert (random.randrange(6), own.randrange(6)) != (5, 2)
