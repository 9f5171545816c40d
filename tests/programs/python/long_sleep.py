# expect: clean
"""A minute passes at once, on both clocks, and a shorter timer fires first."""

import threading
import time

fired = threading.Event()
wall, steady = time.time(), time.monotonic()
threading.Timer(30, fired.set).start()
time.sleep(60)
assert fired.is_set()
assert 59.999 < time.monotonic() - steady < 70
assert 59.999 < time.time() - wall < 70
