"""The main thread stops the reporter and waits for it before the interpreter exits."""

import queue
import threading

messages = queue.Queue()


def reporter():
    for message in iter(messages.get, None):
        print(message, flush=True)


def main():
    thread = threading.Thread(target=reporter, daemon=True)
    thread.start()
    for step in range(3):
        messages.put("step %d: %d" % (step, sum(range(2000))))
    messages.put(None)
    thread.join()


if __name__ == "__main__":
    main()
