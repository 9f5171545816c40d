# expect: deadlock
"""The child is controlled even though it inherits no environment."""

import subprocess
import sys

CHILD = """
import threading

first, second = threading.Lock(), threading.Lock()

def nest(outer, inner):
    for _ in range(5):
        with outer, inner:
            pass

other = threading.Thread(target=nest, args=(second, first))
other.start()
nest(first, second)
other.join()
"""

subprocess.run([sys.executable, "-S", "-c", CHILD], env={}, check=True)
