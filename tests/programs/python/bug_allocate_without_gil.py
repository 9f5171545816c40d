# expect: no-gil
# extension: careless.c
"""With one thread, nothing crashes: the call itself is the failure."""

import careless

careless.allocate_without_gil()
