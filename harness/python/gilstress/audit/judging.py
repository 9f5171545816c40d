"""Tries an operation on one thread, in a prober's child, to see whether it works and what it does."""

from __future__ import annotations

import itertools
import re
import threading
import time
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from .operations import consuming
from .races import TOOLS, Operation, making

SLOWEST_OPERATION = 0.004  # seconds of processor time for a call
MOST_PAUSES = 40  # in a call; each is a switch between threads
CLOCK_PAUSE = 0.011  # seconds, in which most clocks move


@dataclass
class Sharing:
    """What threads can do with one type, or with one module."""

    source: str  # an expression that makes what they share
    parents: str = ""  # the definitions of the functions that it calls
    fillers: list[Operation] = field(default_factory=list)  # They give a new instance some contents.
    guest_fillers: list[Operation] = field(default_factory=list)
    observers: list[Operation] = field(default_factory=list)  # They show its contents.
    operations: list[Operation] = field(default_factory=list)
    uncalled: list[str] = field(default_factory=list)
    teams: list[tuple[int, ...]] = field(default_factory=list)

    def making(self) -> str:
        return self.parents + making("make", self.source, self.fillers, self.guest_fillers)


class Working(NamedTuple):
    operation: Operation
    changes: bool  # what the observers show, or its own next result
    result: str  # the name of its first result's type, or nothing if that is None or empty bytes


@lru_cache(maxsize=1024)
def compiled(text: str) -> Any:
    return compile(text, "<audit>", "exec")


class Judge:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self.pauses = 0
        self.scope = {
            **namespace,
            "itertools": itertools,
            "re": re,
            "threading": threading,
            "time": time,
        }
        exec(TOOLS, self.scope)
        self.scope["pause"] = self.count_pause

    def count_pause(self, result: object = None) -> object:
        self.pauses += 1
        return result

    def define(self, text: str, name: str) -> Any:
        exec(compiled(text), self.scope)
        return self.scope[name]

    def function_of(self, operation: Operation) -> Any:
        return self.define(operation.definition("operation"), "operation")

    def judge(self, sharing: Sharing, operation: Operation) -> Working:
        """Raises unless it can be called."""
        make, function = self.define(sharing.making(), "make"), self.function_of(operation)
        attempt, plain, loan = self.scope["attempt"], self.scope["plain"], self.scope["Loan"]()
        first, obj = function(1, loan)(make()), make()
        is_view = hasattr(first, "__next__") or re.search("(?i)view|keys|values|items", type(first).__name__)
        if is_view and type(first) is not type(obj) and operation.template.startswith("obj."):
            return self.judge(sharing, consuming(operation))
        observers = [self.function_of(each)(1) for each in sharing.observers]
        before = plain([attempt(each, make()) for each in observers])
        start, pauses = time.process_time(), self.pauses
        results = [attempt(function(k, loan), obj) for k in (1, 3, 1, 4)]
        if time.process_time() - start > SLOWEST_OPERATION * len(results):
            raise ValueError("too slow")
        if self.pauses - pauses > MOST_PAUSES * len(results):
            raise ValueError("too many callbacks")
        after = plain([attempt(each, obj) for each in observers])
        changes = after != before or plain(results[0]) != plain(results[2])
        is_steady = operation.is_checked and plain(first) == plain(results[0])
        if is_steady and first is not None:
            time.sleep(CLOCK_PAUSE)
            is_steady = plain(first) == plain(attempt(function(1, loan), make()))
        return Working(
            operation._replace(is_checked=is_steady),
            changes,
            "" if first is None or (type(first) is bytes and not first) else type(first).__name__,
        )

    def judge_variant(self, sharing: Sharing, operation: Operation) -> Working | None:
        """One with guests must run their code, or keep one, whose finalizer then runs in a later call."""
        if not (operation.has_guests() or re.search(r"\b(Number|map)\(", str(operation))):
            return self.judge(sharing, operation)
        call = self.function_of(operation)(1, self.scope["Loan"]())
        obj = self.define(sharing.making(), "make")()
        before = self.pauses
        call(obj)
        has_called, before = self.pauses > before, self.pauses
        del call
        is_kept = self.pauses == before and operation.has_guests() and "loan" not in str(operation)
        return self.judge(sharing, operation) if has_called or is_kept else None

    def runs_in_turn(self, sharing: Sharing, team: tuple[int, ...]) -> bool:
        """A team that crashes or blocks with no second thread says nothing about threads."""
        self.define(sharing.making(), "make")
        functions = [self.function_of(sharing.operations[each]) for each in team]
        for order in self.scope["orders_of"](team):
            obj, own_calls, _ = self.scope["prepare"](functions)
            for side in order:
                self.scope["attempt"](own_calls[side].pop(0), obj)
        return True
