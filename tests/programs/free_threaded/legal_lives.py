"""Correct code in which an object is destroyed twice, moves, or is looked at after its end."""

import gc
import sys
import threading
import tracemalloc

import holder

DEEPER_THAN_THE_STACK = 3000  # so that the destruction of inner lists is put off
kept = []


class Phoenix:
    def __del__(self) -> None:
        kept.append(self)


def live_and_die() -> None:
    Phoenix()
    kept.clear()
    for _ in range(3):
        holder.recycled()
    holder.revive_dict()
    holder.hide_from_tracer()
    assert len(tuple(n for n in range(40))) == 40  # The tuple is resized as it grows.
    nest: list = []
    for _ in range(DEEPER_THAN_THE_STACK):
        nest = [nest]


def read_without_lock(shared: list, table: dict) -> None:
    for _ in range(20):
        assert type(shared[0]) is type(table["key"]) is object


def share() -> None:
    shared, table = [object()], {"key": object()}
    reader = threading.Thread(target=read_without_lock, args=(shared, table))
    reader.start()
    for _ in range(20):
        shared[0], table["key"] = object(), object()
    gc.collect()
    reader.join()


def count_blocks() -> None:
    before = sys.getallocatedblocks()
    for _ in range(1000):
        object()
    assert abs(sys.getallocatedblocks() - before) < 100


count_blocks()
share()
live_and_die()
tracemalloc.start()
live_and_die()
tracemalloc.stop()
live_and_die()
