# expect: exception
# summary: outlasted a timeout
# mentions: timeout at bug_timeout_outlasted.py:13 in <module>
"""Nothing races here, but the program allows a thread only 20 ms."""

import queue
import threading

answers = queue.Queue()
worker = threading.Thread(target=lambda: answers.put(sum(range(10))))

worker.start()
assert answers.get(timeout=0.02) == 45
worker.join()
