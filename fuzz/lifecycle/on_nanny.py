"""Events of our own class."""

from typing import Any, Callable

import nanny
import numpy


def open_queue(platform: int, device: int) -> Callable[[], Any]:
    queue = nanny.Queue(platform, device, 32)
    return lambda: queue.write(numpy.zeros(32, numpy.uint8))
