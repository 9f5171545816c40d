# expect: exception
# summary: nobody is listening
# unstressed: yes
"""Plain python prints the traceback and exits with 0."""

import threading


def work():
    raise LookupError("nobody is listening")


threading.Thread(target=work).start()
