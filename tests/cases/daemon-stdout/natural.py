"""A daemon thread prints progress messages; the main thread exits when its work is done."""

import queue
import threading

messages = queue.Queue()


def reporter():
    while True:
        print(messages.get(), flush=True)


def main():
    threading.Thread(target=reporter, daemon=True).start()
    for step in range(3):
        messages.put("step %d: %d" % (step, sum(range(2000))))


if __name__ == "__main__":
    main()
