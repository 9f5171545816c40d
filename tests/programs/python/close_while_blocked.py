# expect: clean
# exact: yes
"""A call that is blocked keeps its file when another thread closes the descriptor, and may still complete."""

import select
import socket
import threading
import time


def in_thread(call):
    """Starts the call, and gives it the time to block. Returns the thread and a list for its result."""
    results = []
    thread = threading.Thread(target=lambda: results.append(call()), daemon=True)
    thread.start()
    time.sleep(1)
    return thread, results


near, far = socket.socketpair()
receiver, received = in_thread(lambda: near.recv(1))
near.close()
reused = socket.socketpair()  # One of these gets the number of the closed descriptor.
time.sleep(1)
assert received == []
far.send(b"x")
receiver.join()
assert received == [b"x"]
assert far.recv(1) == b"", "the file is closed once the call has ended"

near, far = socket.socketpair()
selector, selected = in_thread(lambda: select.select([near], [], []))
near.close()
time.sleep(1)
assert selected == []
far.send(b"x")
selector.join()
assert len(selected) == 1
