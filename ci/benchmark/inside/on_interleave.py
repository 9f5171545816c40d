"""interleave_test.explore(), at random or by PCT."""

import os

import interleave_test
import models
import subject

UNLIMITED = 10**9


def main() -> None:
    model, count = models.current(), subject.run_counter()

    def run() -> None:
        state = model.setup()
        for task in [interleave_test.spawn(worker, state) for worker in model.workers]:
            task.join()
        model.check(state)
        count()

    # Lines are quicker than opcodes, and every window that it can reach lies between two lines.
    result = interleave_test.explore(
        run,
        iterations=UNLIMITED,
        seed=int(subject.SEED),
        strategy=subject.STRATEGY,
        granularity="line",
        exclude=os.path.dirname(__file__),
        raise_on_failure=False,
    )
    if result.failure:
        subject.fail(result.failure.format())


main()
