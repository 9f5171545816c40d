# expect: clean
# runs: 20
"""A child that waits for ever is no deadlock if its parent is going to kill it."""

import signal
import subprocess
import sys
import time

CHILD = "import threading; print('ready', flush=True); threading.Event().wait()"

with subprocess.Popen([sys.executable, "-S", "-c", CHILD], stdout=subprocess.PIPE) as child:
    assert child.stdout.readline() == b"ready\n"
    time.sleep(0.02)
    child.kill()
assert child.returncode == -signal.SIGKILL
