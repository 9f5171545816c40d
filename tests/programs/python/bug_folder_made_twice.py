# expect: exception
# mentions: looks for `cache` at bug_folder_made_twice.py:11 in prepare, and then creates it
"""Two threads race on a name in the file system, and share nothing in memory."""

import os
import tempfile
import threading


def prepare(path: str) -> None:
    if not os.path.isdir(path):
        os.mkdir(path)


with tempfile.TemporaryDirectory() as folder:
    threads = [threading.Thread(target=prepare, args=(f"{folder}/cache",)) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
