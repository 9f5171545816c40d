"""The event is cleared before the backlog is drained, so a later set() is never lost."""

import collections
import threading

DOCUMENTS = 10000


class Indexer:
    def __init__(self):
        self.backlog = collections.deque()
        self.wake = threading.Event()
        self.index = {}

    def add(self, document):
        self.backlog.append(document)
        self.wake.set()

    def run(self):
        while True:
            self.wake.wait()
            self.wake.clear()
            while self.backlog:
                document = self.backlog.popleft()
                if document is None:
                    return
                self.index[document] = len(document)


def feed(indexer):
    for n in range(DOCUMENTS):
        indexer.add("document %d" % n)
    indexer.add(None)


def main():
    indexer = Indexer()
    worker = threading.Thread(target=indexer.run)
    worker.start()
    feed(indexer)
    worker.join()
    assert len(indexer.index) == DOCUMENTS


if __name__ == "__main__":
    main()
