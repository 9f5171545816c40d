# expect: clean
# runs: 20
"""A child's clock must not run ahead of its parent's."""

import signal
import subprocess
import sys
import time

CHILD = "import time; print('ready', flush=True); time.sleep(60)"

with subprocess.Popen([sys.executable, "-S", "-c", CHILD], stdout=subprocess.PIPE) as child:
    assert child.stdout.readline() == b"ready\n"
    time.sleep(0.02)
    assert child.poll() is None
    child.terminate()
assert child.returncode == -signal.SIGTERM
