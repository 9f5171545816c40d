# expect: clean
"""Two threads meet at a FIFO, whose open() has no wrapper. The other one may be stalled just then."""

import os
import tempfile
import threading

path = os.path.join(tempfile.mkdtemp(), "fifo")
os.mkfifo(path)
reader = threading.Thread(target=lambda: open(path).close())
reader.start()
open(path, "w").close()
reader.join()
