"""The worker is forked before the thread starts, so it cannot inherit a held lock."""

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
    worker.start()
    beat.start()
    worker.join()
    beat.join()
    assert worker.exitcode == 0


if __name__ == "__main__":
    main()
