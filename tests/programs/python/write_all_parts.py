# expect: clean
# exact: yes
"""With no signal handler, a blocking sendmsg() or writev() sends all its parts, and ancillary data once."""

import array
import os
import socket
import threading

PARTS = [b"head", b"", bytes(range(256)) * 2000, b"middle", bytes(range(255)) * 2000]
WHOLE = b"".join(PARTS)


def send(sender, write_end):
    rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [0]))
    assert sender.sendmsg(PARTS, [rights]) == len(WHOLE)
    assert os.writev(sender.fileno(), PARTS) == len(WHOLE)
    sender.close()
    assert os.writev(write_end, PARTS) == len(WHOLE)
    os.close(write_end)


sender, receiver = socket.socketpair()
read_end, write_end = os.pipe()
thread = threading.Thread(target=send, args=(sender, write_end))
thread.start()
messages = list(iter(lambda: receiver.recvmsg(1 << 16, 1024)[:2], (b"", [])))
assert b"".join(data for data, _ in messages) == 2 * WHOLE
assert sum(len(ancillary) for _, ancillary in messages) == 1
with open(read_end, "rb") as pipe:
    assert pipe.read() == WHOLE
thread.join()
