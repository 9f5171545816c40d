# expect: clean
"""select, poll and epoll time out on an idle pipe, and wake when another thread writes to it."""

import os
import selectors
import threading

read_end, write_end = os.pipe()
for kind in (selectors.SelectSelector, selectors.PollSelector, selectors.EpollSelector):
    with kind() as selector:
        selector.register(read_end, selectors.EVENT_READ)
        assert selector.select(0.002) == []
        writer = threading.Thread(target=os.write, args=(write_end, b"x"))
        writer.start()
        assert [key.fd for key, _ in selector.select()] == [read_end]
        assert os.read(read_end, 2) == b"x"
        writer.join()
