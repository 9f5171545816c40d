# expect: exception
# summary: lost an update
# library: counter.c -fsanitize-coverage=trace-pc-guard
# compiler: clang
"""The racing code calls nothing, so only its coverage callbacks offer a place to switch."""

import ctypes
import threading
from pathlib import Path

library = ctypes.CDLL(str(Path(__file__).with_name("libcounter.so")))
other = threading.Thread(target=library.count, args=(5,))
other.start()
library.count(5)
other.join()
assert library.total() == 10, "lost an update"
