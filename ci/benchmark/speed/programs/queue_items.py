"""Two producers and two consumers on one queue. Argument: items."""

import queue
import sys
import threading

each = int(sys.argv[1]) // 2
items: "queue.Queue[int]" = queue.Queue()


def produce() -> None:
    for item in range(each):
        items.put(item)


def consume() -> None:
    for _ in range(each):
        items.get()


threads = [threading.Thread(target=work) for work in (consume, produce) * 2]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert items.empty()
