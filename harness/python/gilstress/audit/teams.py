"""Chooses the operations that threads make at once, the likeliest to race first."""

from __future__ import annotations

import itertools
import re
from typing import Sequence, TypeVar

from .races import Operation

Item = TypeVar("Item")

MOST_PAIRS = 256  # of one type
MOST_TRIPLES = 16
PAIRS_IN_A_TURN = 8
PAIRS_BEFORE_TRIPLES = 96
EMPTYING = re.compile(r"(?i)clear|reset|close|release|finish|flush|pop|__delitem__")


def in_turns(step: int, *lists: Sequence[Item]) -> list[Item]:
    starts = range(0, max(map(len, lists)), step)
    return [item for start in starts for each in lists for item in each[start : start + step]]


def choose_teams(
    operations: Sequence[Operation], changing: Sequence[bool], loans: Sequence[tuple[int, int]]
) -> list[tuple[int, ...]]:
    """Three lists take turns, so that a short budget reaches some of each.

    In the first, each operation meets itself, as on a cache. In the second, each that changes the instance
    meets all the others; those that take contents away alternate with those that add some, since both free
    memory. The third is `loans`.
    """
    everyone = range(len(operations))
    emptying = [each for each in everyone if changing[each] and EMPTYING.match(operations[each].name)]
    emptying.sort(key=lambda each: operations[each].name != "clear")
    adding = [each for each in everyone if changing[each] and each not in emptying]
    changers = in_turns(1, emptying, adding)
    ranked = changers + [each for each in everyone if not changing[each]]
    alike: list[tuple[int, ...]] = [(each, each) for each in ranked]
    pairs = in_turns(PAIRS_IN_A_TURN, alike, list(itertools.combinations(ranked, 2)), loans)[:MOST_PAIRS]
    # What only a third thread shows is mostly two that wait for one, or two readers and a writer.
    triples = [(each,) * 3 for each in ranked[: MOST_TRIPLES // 2]]
    triples += [(one, other, other) for one in changers for other in reversed(ranked) if one != other]
    pairs[PAIRS_BEFORE_TRIPLES:PAIRS_BEFORE_TRIPLES] = triples[:MOST_TRIPLES]
    return [tuple(sorted(team)) for team in pairs]
