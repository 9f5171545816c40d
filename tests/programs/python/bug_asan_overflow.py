# expect: crash
# summary: heap-buffer-overflow
# unstressed: yes
# library: heap_buffer.c -fsanitize=address
# compiler: gcc
import ctypes
from pathlib import Path

library = ctypes.CDLL(str(Path(__file__).with_name("libheap_buffer.so")))
library.read_from_eight_bytes(8)
