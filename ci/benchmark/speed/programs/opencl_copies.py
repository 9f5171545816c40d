"""A PyOpenCL script as a user would write it: one context, and two threads that copy to the device."""

import threading

import numpy
import pyopencl as cl

context = cl.Context([cl.get_platforms()[0].get_devices()[0]])
queue = cl.CommandQueue(context)


def copy() -> None:
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 32)
    for _ in range(5):
        cl.enqueue_copy(queue, buffer, numpy.zeros(32, numpy.uint8), is_blocking=False).wait()


threads = [threading.Thread(target=copy) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
