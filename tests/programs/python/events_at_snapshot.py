# expect: clean
"""Each run finds the epoll and the eventfd as set-up left them."""

import ctypes
import os
import select

counter = ctypes.CDLL(None).eventfd(3, os.O_NONBLOCK)
watcher = select.epoll()
watcher.register(counter, select.EPOLLIN)
# gilstress: snapshot
assert watcher.poll(0) == [(counter, select.EPOLLIN)]
assert int.from_bytes(os.read(counter, 8), "little") == 3
watcher.unregister(counter)
