# expect: clean
# interpreters: gil
# runs: 4
"""A thread that spins loses the GIL once even a long interval has passed."""

import sys
import threading

sys.setswitchinterval(0.2)
go, done = threading.Event(), []
thread = threading.Thread(target=lambda: done.append(go.wait()))
thread.start()
go.set()
while not done:
    pass
thread.join()
