# expect: use-after-free
# mentions: libplugin.so
# library: plugin.c
import _ctypes
import ctypes
from pathlib import Path

library = ctypes.CDLL(str(Path(__file__).with_name("libplugin.so")))
answer = library.answer
assert answer() == 42
_ctypes.dlclose(library._handle)
answer()
