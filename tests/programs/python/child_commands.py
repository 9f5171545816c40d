# expect: clean
"""Threads run commands. A child's failing status is the program's business."""

import subprocess
from concurrent.futures import ThreadPoolExecutor


def shout(word):
    return subprocess.run(["tr", "a-z", "A-Z"], input=word, stdout=subprocess.PIPE, timeout=30).stdout


with ThreadPoolExecutor(2) as pool:
    assert list(pool.map(shout, [b"one", b"two"])) == [b"ONE", b"TWO"]
assert subprocess.call("exit 3", shell=True) == 3
