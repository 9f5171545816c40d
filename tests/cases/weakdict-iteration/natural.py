"""Two threads publish to weakly held listeners. Nothing is added meanwhile, but one listener dies."""

import threading
import weakref


class Listener:
    def __init__(self, owners, until):
        self.owners, self.until, self.heard = owners, until, []
        owners.add(self)

    def hear(self, message):
        self.heard.append(message)
        if message == self.until:
            self.owners.discard(self)


class Bus:
    def __init__(self):
        self.owners = set()
        self.topics = weakref.WeakKeyDictionary()
        for until in ("job 2", None, None):
            self.topics[Listener(self.owners, until)] = "*"

    def publish(self, message):
        for listener, topic in self.topics.items():
            if topic == "*":
                listener.hear(message)


def announce(bus, kind):
    for n in range(5):
        bus.publish("%s %d" % (kind, n))


def main():
    bus = Bus()
    threads = [threading.Thread(target=announce, args=(bus, kind)) for kind in ("job", "tick")]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [len(listener.heard) for listener in bus.owners] == [10, 10]


if __name__ == "__main__":
    main()
