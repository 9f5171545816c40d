# expect: clean
"""A shell command waits for a file that another thread makes."""

import os
import tempfile
import threading
import time

path = os.path.join(tempfile.mkdtemp(), "go")


def make_file():
    time.sleep(0.01)
    open(path, "w").close()


maker = threading.Thread(target=make_file)
maker.start()
assert os.system(f"while [ ! -e '{path}' ]; do sleep 0.01; done") == 0
maker.join()
