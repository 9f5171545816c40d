"""Copies through our own NannyEvent, in nanny.cpp."""

from types import SimpleNamespace

import nanny
import numpy
from workload import SIZE, copy_repeatedly


def setup(scenario: SimpleNamespace) -> None:
    scenario.queue = nanny.Queue(*scenario.device, SIZE)


def run(scenario: SimpleNamespace, worker: int) -> None:
    copy_repeatedly(lambda: scenario.queue.write(numpy.zeros(SIZE, numpy.uint8)))
