"""Runs the program that the fuzzer's operations spell. Each begins with a thread, an operation and a slot."""

from __future__ import annotations

import importlib
from types import SimpleNamespace
from typing import Callable

import gilstress
import operations
from listing import Listing, Program


def setup(scenario: SimpleNamespace) -> None:
    library = importlib.import_module(scenario.params["library"])
    operations.new_event = library.open_queue(*scenario.device)
    scenario.listing = Listing(
        [str(library.__file__), operations.__file__], scenario.build_dir, scenario.device
    )


def decode(chosen: list[bytes]) -> Program:
    names = list(operations.THREADS)
    program: Program = {name: [] for name in names}
    for thread, operation, slot, *_ in chosen:
        step = operations.OPERATIONS[operation % len(operations.OPERATIONS)], slot % len(operations.slots)
        program[names[thread % len(names)]].append(step)
    return {name: steps for name, steps in program.items() if steps}


def body_of(name: str, program: Program) -> Callable[[], None]:
    def body() -> None:
        for operation, slot in program[name]:
            operation(slot)

    body.__name__ = name
    return body


def main(scenario: SimpleNamespace) -> None:
    program = decode(gilstress.fuzz_operations())
    print(scenario.listing.of(program), flush=True)
    for join in [operations.THREADS[name](body_of(name, program)) for name in program]:
        join()
    operations.await_callbacks()
