# expect: clean
"""A signal that another thread sends is handled on the main thread."""

import os
import signal
import threading
import time

handled_on = []
signal.signal(signal.SIGUSR1, lambda *_: handled_on.append(threading.get_ident()))
sender = threading.Thread(target=os.kill, args=(os.getpid(), signal.SIGUSR1))
sender.start()
while not handled_on:
    time.sleep(0.001)
sender.join()
assert handled_on == [threading.get_ident()]
