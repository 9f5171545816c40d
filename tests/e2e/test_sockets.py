"""A socket whose other end is outside the run. Those inside it have programs in tests/programs/python."""

import socket
import threading
import time

RUNS = 3

CLIENT = """
import socket, sys

with socket.create_connection(("127.0.0.1", int(sys.argv[1])), timeout=60) as server:
    assert server.recv(9) == b"hello"
"""


def greet_slowly(listener):
    while True:
        try:
            client, _ = listener.accept()
        except OSError:
            return
        with client:
            time.sleep(0.1)
            client.sendall(b"hello")


def test_server_outside_the_run_is_waited_for_and_noted(stress, write):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = threading.Thread(target=greet_slowly, args=(listener,))
        server.start()
        try:
            outcome = stress.search(write("client.py", CLIENT), str(listener.getsockname()[1]), runs=RUNS)
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            server.join()
    outcome.assert_clean(RUNS)
    notes = {note["kind"]: note["summary"] for note in outcome.target["notes"]}
    assert "outside the run" in notes["unsearched"]
    assert "setting" not in notes
