# expect: clean
"""More data than a pipe holds passes from one thread to another."""

import os
import threading

DATA = bytes(range(256)) * 1000


def send(descriptor):
    with open(descriptor, "wb") as pipe:
        pipe.write(DATA)


read_end, write_end = os.pipe()
sender = threading.Thread(target=send, args=(write_end,))
sender.start()
with open(read_end, "rb") as pipe:
    assert pipe.read() == DATA
sender.join()
