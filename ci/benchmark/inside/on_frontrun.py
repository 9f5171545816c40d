"""frontrun.explore(), by DPOR or at random."""

from __future__ import annotations

import frontrun
import models
import subject

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

UNLIMITED = 10**9
SEEDS_A_COPY = 10**6


def main() -> None:
    model, count = models.current(), subject.run_counter()

    def holds(state: Any) -> bool:
        model.check(state)
        count()
        return True

    def explore(**options: object) -> Any:
        # No replays: the clock stops at the first failure. No time limit: the benchmark has its own.
        result = frontrun.explore(
            model.setup,
            model.workers,
            holds,
            strategy=subject.STRATEGY,
            trace_packages=model.traced or None,
            reproduce_on_failure=0,
            timeout_per_run=3600,
            **options,
        )
        if result.property_holds is False:
            subject.fail(result.explanation)
        return result

    if subject.STRATEGY == "dpor":
        explore(search="bit-reversal", max_branches=UNLIMITED)
        return
    # A search ends, with no verdict, at a run that is longer than its schedule.
    length = 300
    for attempt in range(SEEDS_A_COPY):
        explore(max_attempts=UNLIMITED, max_ops=length, seed=int(subject.SEED) * SEEDS_A_COPY + attempt)
        length *= 4


main()
