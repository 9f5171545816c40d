"""A background indexer is woken by an event, and drains its backlog. 10,000 documents pass through it."""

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
            while self.backlog:
                document = self.backlog.popleft()
                if document is None:
                    return
                self.index[document] = len(document)
            self.wake.clear()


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
