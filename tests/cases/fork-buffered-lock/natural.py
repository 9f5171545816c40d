"""A thread writes to a log file while the main thread forks a worker that logs to the same file."""

import multiprocessing
import os
import threading

LINES = 5
log = open(os.devnull, "w")


def heartbeat():
    for n in range(LINES):
        print("alive", n, file=log, flush=True)


def child():
    print("child done", file=log, flush=True)


def main():
    worker = multiprocessing.get_context("fork").Process(target=child)
    beat = threading.Thread(target=heartbeat)
    beat.start()
    worker.start()
    worker.join()
    beat.join()
    assert worker.exitcode == 0


if __name__ == "__main__":
    main()
