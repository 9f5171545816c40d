"""Copies through the installed PyOpenCL. The host buffer is an mmap, whose destructor releases the GIL."""

import mmap
from types import SimpleNamespace

import pyopencl as cl
from workload import SIZE, copy_repeatedly


def enqueue_copy(scenario: SimpleNamespace) -> object:
    return cl.enqueue_copy(scenario.queue, scenario.buffer, mmap.mmap(-1, SIZE), is_blocking=False)


def setup(scenario: SimpleNamespace) -> None:
    platform, device = scenario.device
    context = cl.Context([cl.get_platforms()[platform].get_devices()[device]])
    scenario.queue = cl.CommandQueue(context)
    scenario.buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, SIZE)


def run(scenario: SimpleNamespace, worker: int) -> None:
    copy_repeatedly(lambda: enqueue_copy(scenario))
