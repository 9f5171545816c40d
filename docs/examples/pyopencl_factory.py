"""Instances for `stress audit --factory docs/examples/pyopencl_factory.py pyopencl`."""

import mmap

import pyopencl as cl

SIZE = 32

# This runs once, before the snapshot. The audit also offers these objects to the module's constructors.
device = cl.get_platforms()[0].get_devices()[0]
context = cl.Context([device])
queue = cl.CommandQueue(context)
memory = cl.Buffer(context, cl.mem_flags.READ_WRITE, SIZE)


def buffer() -> cl.Buffer:
    return cl.Buffer(context, cl.mem_flags.READ_WRITE, SIZE)


def nanny_event() -> cl.NannyEvent:
    """The event keeps the host's buffer alive, and an mmap releases the GIL when it is destroyed."""
    return cl.enqueue_copy(queue, memory, mmap.mmap(-1, SIZE), is_blocking=False)
