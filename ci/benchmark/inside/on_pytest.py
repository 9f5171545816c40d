"""pytest-run-parallel: each of its threads plays one of the model's workers. This file is also the test."""

from __future__ import annotations

import os
import sys
import threading
from typing import Any

import models
import pytest
import subject

UNLIMITED = 10**9  # iterations of one test, which are much quicker than the tests of --forever


class Rounds:
    """Between two iterations, one thread checks the old state and makes a new one."""

    def __init__(self) -> None:
        self.model, self.count = models.current(), subject.run_counter()
        self.barrier = threading.Barrier(len(self.model.workers), action=self.turn)
        self.state: Any = None
        self.started = False

    def turn(self) -> None:
        if self.started:
            self.model.check(self.state)
            self.count()
        self.state, self.started = self.model.setup(), True


@pytest.fixture(scope="session")
def rounds() -> Rounds:
    return Rounds()


def test_workers(rounds: Rounds, thread_index: int) -> None:
    # The plugin would keep an exception until the last iteration.
    try:
        rounds.barrier.wait()
        rounds.model.workers[thread_index](rounds.state)
    except threading.BrokenBarrierError:
        raise  # the thread that broke it has the reason
    except Exception as error:
        subject.fail(error)


if __name__ == "__main__":
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    threads = len(models.current().workers)
    options = [f"--parallel-threads={threads}", f"--iterations={UNLIMITED}", "-q", "-s"]
    plugins = ["pytest_run_parallel.plugin", "no:cacheprovider", "no:threadexception", "no:logging"]
    sys.exit(pytest.main([*options, *(f"-p{name}" for name in plugins), "-c", os.devnull, __file__]))
