# expect: clean
# options: --finalize always
"""Threads still run during atexit, and the interpreter has joined the ordinary ones by then."""

import atexit
import os
import threading
import time

finished = []
stop = threading.Event()


def linger():
    time.sleep(0.005)
    finished.append("ordinary")


def serve():
    stop.wait()
    finished.append("daemon")


@atexit.register
def shut_down():
    stop.set()
    server.join()
    if finished != ["ordinary", "daemon"]:
        os._exit(1)  # An exception here would not change the exit status.


server = threading.Thread(target=serve, daemon=True)
server.start()
threading.Thread(target=linger).start()
