# expect: clean
# runs: 4
import subprocess
import sys

RAISES_ON_A_THREAD = "import threading; threading.Thread(target=lambda: 1 / 0).start()"

child = subprocess.run([sys.executable, "-c", RAISES_ON_A_THREAD], capture_output=True, check=True)
assert b"ZeroDivisionError" in child.stderr
assert subprocess.run([sys.executable, "-c", "import os; os.abort()"]).returncode < 0
