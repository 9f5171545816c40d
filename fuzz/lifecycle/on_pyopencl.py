"""Events of the installed PyOpenCL. The host buffer is an mmap, whose destructor releases the GIL."""

import mmap
from typing import Any, Callable

import pyopencl as cl


def open_queue(platform: int, device: int) -> Callable[[], Any]:
    queue = cl.CommandQueue(cl.Context([cl.get_platforms()[platform].get_devices()[device]]))
    buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 32)
    return lambda: cl.enqueue_copy(queue, buffer, mmap.mmap(-1, 32), is_blocking=False)
