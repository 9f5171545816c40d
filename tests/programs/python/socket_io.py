# expect: clean
"""An echo over loopback, with one timeout that must expire and one that must not."""

import socket
import threading


def serve():
    peer, _ = listener.accept()
    with peer, peer.makefile("rb") as request:
        peer.sendall(request.readline().upper())


with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket() as client:
    server = threading.Thread(target=serve)
    server.start()
    client.connect(listener.getsockname())
    client.settimeout(0.005)
    try:
        client.recv(1)
    except socket.timeout:
        client.settimeout(30)
    else:
        raise AssertionError("a reply came before the request")
    client.sendall(b"ping\n")
    with client.makefile("rb") as reply:
        assert reply.read() == b"PING\n"
    server.join()
