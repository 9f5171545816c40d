"""A server answers requests and then lists its threads; a leaked session counts them when it dies."""

import threading

leaks = []


class Session:
    def __init__(self, user):
        self.user = user
        self.routes = {"/": self.greet}  # cycle

    def greet(self, query):
        fields = dict(pair.split("=") for pair in query.split("&"))
        return "%s, %s" % (fields["word"], self.user)

    def __del__(self):
        leaks.append((self.user, threading.active_count()))


def status():
    return [thread.name for thread in threading.enumerate()]


def serve():
    for n in range(20):
        assert Session("user-%d" % n).routes["/"]("word=hello&page=1").startswith("hello")
    assert "server" in status()


def main():
    server = threading.Thread(target=serve, name="server")
    server.start()
    server.join()


if __name__ == "__main__":
    main()
