# expect: clean
"""One thread takes the event's lock again as soon as it has let go, and must not keep main out for ever."""

import threading

event, done = threading.Event(), []


def set_repeatedly():
    while not done:
        event.set()


thread = threading.Thread(target=set_repeatedly)
thread.start()
event.wait()
done.append(True)
thread.join()
