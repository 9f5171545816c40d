# expect: exception
# summary: ConnectionRefusedError
"""A child tells its port before it listens there."""

import os
import socket

reading, writing = os.pipe()
server = socket.socket()
server.bind(("127.0.0.1", 0))
if not os.fork():
    os.write(writing, b"!")
    server.listen()
    server.accept()
    os._exit(0)
os.read(reading, 1)
socket.create_connection(server.getsockname()).close()
os.wait()
