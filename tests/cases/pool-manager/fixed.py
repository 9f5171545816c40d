"""The lock is held from the look-up until the new pool is stored."""

import queue
import threading

THREADS, REQUESTS = 32, 10


class Pool:
    def __init__(self, host):
        self.host, self.closed = host, False
        self.idle = queue.SimpleQueue()

    def request(self, path):
        if self.closed:
            raise ConnectionError("the pool for %s is closed" % self.host)
        try:
            connection = self.idle.get_nowait()
        except queue.Empty:
            connection = []
        connection.append(path)
        self.idle.put(connection)
        return 200


class Manager:
    """A pool that another replaces is closed."""

    def __init__(self):
        self.pools, self.lock = {}, threading.RLock()

    def lookup(self, host):
        with self.lock:
            return self.pools.get(host)

    def store(self, host, pool):
        with self.lock:
            if host in self.pools:
                self.pools[host].closed = True
            self.pools[host] = pool

    def pool_for(self, host):
        with self.lock:
            pool = self.lookup(host)
            if pool is None:
                pool = Pool(host)
                self.store(host, pool)
            return pool


def crawl(manager, section):
    for page in range(REQUESTS):
        assert manager.pool_for("example.org").request("/%d/%d" % (section, page)) == 200


def main():
    manager = Manager()
    threads = [threading.Thread(target=crawl, args=(manager, section)) for section in range(THREADS)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


if __name__ == "__main__":
    main()
