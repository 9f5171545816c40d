"""Blocking I/O between threads and with child processes (pipes), larger than the buffers."""

import select
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

DATA = bytes(range(256)) * 2000


def send(sock):
    with sock:
        sock.sendall(DATA)


def relay(sock, child):
    with sock, child.stdin:
        while True:
            if not select.select([sock], [], [], 0.005)[0]:
                continue
            chunk = sock.recv(32768)
            if not chunk:
                return
            child.stdin.write(chunk)


def shout(word):
    return subprocess.run(["tr", "a-z", "A-Z"], input=word, stdout=subprocess.PIPE, check=True).stdout


left, right = socket.socketpair()
with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as cat, ThreadPoolExecutor(
    4
) as pool:
    jobs = [pool.submit(send, left), pool.submit(relay, right, cat)]
    words = pool.map(shout, [b"one", b"two"])
    assert cat.stdout.read() == DATA
    assert list(words) == [b"ONE", b"TWO"]
    for job in jobs:
        job.result()
assert cat.returncode == 0
