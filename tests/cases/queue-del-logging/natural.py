"""Logging goes through QueueHandler; a leaked connection logs a warning when it is finalized."""

import logging
import logging.handlers
import queue

log = logging.getLogger("app")
log.setLevel(logging.INFO)


class Connection:
    def __init__(self, n):
        self.n = n
        self.on_error = self.describe  # cycle

    def describe(self):
        return "connection %d" % self.n

    def __del__(self):
        log.warning("%s was never closed", self.describe())


def main():
    records = queue.Queue()
    handler = logging.handlers.QueueHandler(records)
    listener = logging.handlers.QueueListener(records, logging.NullHandler())
    log.addHandler(handler)
    listener.start()
    for n in range(20):
        log.info("using %s", Connection(n).describe())
    listener.stop()
    log.handlers[:] = [logging.NullHandler()]


if __name__ == "__main__":
    main()
