# expect: deadlock
# interpreters: all
import threading

first, second = threading.Lock(), threading.Lock()


def enter(lock):  # A call is where every interpreter looks for a request to switch.
    with lock:
        pass


def nest(outer, inner):
    with outer:
        enter(inner)


other = threading.Thread(target=nest, args=(second, first))
other.start()
nest(first, second)
other.join()
