# expect: clean
"""A forked child starts a thread, and answers through a pipe."""

import os
import threading

read_end, write_end = os.pipe()
child = os.fork()
if child == 0:
    writer = threading.Thread(target=os.write, args=(write_end, b"hello"))
    writer.start()
    writer.join()
    os._exit(0)
os.close(write_end)
assert os.read(read_end, 10) == b"hello"
assert os.waitpid(child, 0) == (child, 0)
