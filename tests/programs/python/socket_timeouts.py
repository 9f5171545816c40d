# expect: clean
# exact: yes
"""Waits on the run's own sockets take virtual time: these timeouts add up to many hours."""

import os
import socket
import tempfile
import threading
import time

HOUR = 3600


def times_out(sock, call):
    sock.settimeout(HOUR)
    start = time.monotonic()
    try:
        call()
    except socket.timeout:
        return time.monotonic() - start >= HOUR
    return False


def try_stream(family, address):
    with socket.socket(family) as listener, socket.socket(family) as first, socket.socket(family) as second:
        listener.bind(address)
        listener.listen(0)
        assert times_out(listener, listener.accept)
        first.connect(listener.getsockname())
        # The backlog is full now, so this one waits for the accept below.
        thread = threading.Thread(target=second.connect, args=(listener.getsockname(),))
        thread.start()
        time.sleep(HOUR)
        with listener.accept()[0] as served:
            thread.join()
            assert times_out(first, lambda: first.recv(1))
            for byte in b"ab":
                served.send(bytes([byte]))
            assert first.recv(2) == b"ab"
            if family == socket.AF_INET:
                assert not served.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
            first.send(b"last")
            first.close()
            served.shutdown(socket.SHUT_WR)
            assert (served.recv(9), served.recv(9)) == (b"last", b"")


try_stream(socket.AF_INET, ("127.0.0.1", 0))
with tempfile.TemporaryDirectory() as folder:
    try_stream(socket.AF_UNIX, os.path.join(folder, "socket"))
with socket.socket(type=socket.SOCK_DGRAM) as server, socket.socket(type=socket.SOCK_DGRAM) as client:
    server.bind(("127.0.0.1", 0))
    client.sendto(b"ping", server.getsockname())
    server.sendto(*server.recvfrom(9))
    assert client.recv(9) == b"ping"
    assert times_out(client, lambda: client.recv(9))
