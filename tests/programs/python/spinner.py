# expect: clean
# interpreters: all
"""Two threads take turns without ever blocking."""

import threading

turn = 0


def play(mine):
    global turn
    for _ in range(2):
        while turn != mine:
            pass
        turn = 1 - mine


other = threading.Thread(target=play, args=(1,))
other.start()
play(0)
other.join()
