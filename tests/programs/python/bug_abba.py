# expect: deadlock
# interpreters: all
import threading

first, second = threading.Lock(), threading.Lock()


def nest(outer, inner):
    with outer, inner:
        pass


other = threading.Thread(target=nest, args=(second, first))
other.start()
nest(first, second)
other.join()
