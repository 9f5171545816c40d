# expect: clean
"""Threads write their own files, and append to a shared one under flock."""

import fcntl
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def work(name):
    (folder / name).write_text(name * 10000)
    with open(folder / "shared", "a") as shared:
        fcntl.flock(shared, fcntl.LOCK_EX)
        for _ in range(2):
            shared.write(name)
            shared.flush()
    return (folder / name).read_text() == name * 10000


with tempfile.TemporaryDirectory() as path, ThreadPoolExecutor(2) as pool:
    folder = Path(path)
    assert all(pool.map(work, "ab"))
    assert (folder / "shared").read_text() in ("aabb", "bbaa")
