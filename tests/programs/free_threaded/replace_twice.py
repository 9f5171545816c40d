"""Two threads replace the extension's value."""

import threading

import holder


def replace() -> None:
    holder.replace(list)


def run(count: int) -> None:
    threads = [threading.Thread(target=replace) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


run(1)
run(2)
