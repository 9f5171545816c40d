# expect: clean
"""Both threads sleep where no wrapper sees them, and each needs the other to go on."""

import os
import tempfile
import threading

folder = tempfile.mkdtemp()
first, second = os.path.join(folder, "first"), os.path.join(folder, "second")
os.mkfifo(first)
os.mkfifo(second)


def answer():
    open(first).close()
    open(second, "w").close()


other = threading.Thread(target=answer)
other.start()
os.system(f": > '{first}'; : < '{second}'")
other.join()
