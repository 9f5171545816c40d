"""Finds the operations that work on a type's instances, or on a module, for threads to make at once."""

from __future__ import annotations

import contextlib
import itertools
import re
from functools import lru_cache, partial
from typing import Any, Callable, Iterable, Iterator, Mapping

from .caution import CONTAINER_METHODS, is_risky
from .judging import Judge, Sharing, Working
from .operations import (
    ANOTHER,
    CHANGE,
    LENT,
    OPERATORS,
    SEVERAL_CALLS,
    VALUES,
    calling_back,
    calls,
    candidates,
    lending,
    names_of,
)
from .probe import Clock, Task
from .races import Operation, making
from .recipes import Call, Search
from .teams import EMPTYING, choose_teams

SHARES = 4  # One type may take about so many even shares of the time, since most need far less than one.
LEAST_TEAM_SECONDS = 0.3  # to check the teams of what has been found when the time is up
# Of the ways to make an instance, so many are compared, by so many methods with so many lists of arguments.
SOURCES_COMPARED, METHODS_COMPARED, ARGUMENTS_COMPARED = 14, 12, 6
MOST_FILLERS = 2
MOST_OBSERVERS = 3
MOST_PRODUCTS = 4
MOST_CONSTRUCTORS = 4  # that race with a module's functions
MOST_CONTENTS = 10000  # items of a new instance
FEWEST_YIELDED = 4  # by a new iterator, so that each call of a pair gets an item

Attempts = Mapping[str, Callable[[], Iterable[Operation]]]


def has_contents(instance: Any) -> bool:
    """One that is neither a container nor an iterator has all that it can have."""
    if hasattr(instance, "__next__"):
        return len(list(itertools.islice(instance, FEWEST_YIELDED))) == FEWEST_YIELDED
    return not hasattr(instance, "__len__") or 0 < len(instance) < MOST_CONTENTS


class Finder(Judge):
    """Has a prober's children judge one operation after another."""

    def __init__(self, search: Search, seconds: float, subjects: int) -> None:
        """So many types and modules share the seconds."""
        super().__init__(search.namespace)
        self.search, self.end, self.subjects_left = search, Clock.now() + seconds, subjects
        self.deadline, self.least = Clock.now() + seconds / SHARES, seconds / subjects / SHARES
        self.subject = ""  # the type or module whose turn it is
        self.cut_short: list[str] = []  # those that needed more than their share
        self.values = dict(VALUES)
        self.blocking: list[str] = []  # the names whose calls hung in the latest probe
        self.filled: dict[str, Sharing] = {}  # by the source of the empty instance

    def take_share_of_time(self, subject: str) -> None:
        """Each of those that come later keeps a least share, however slow the earlier ones are."""
        left, count = self.end - Clock.now(), self.subjects_left
        kept = min(self.least, left / count)
        self.deadline = Clock.now() + kept + (left - kept * count) * SHARES / (count - 1 + SHARES)
        self.subject, self.subjects_left = subject, count - 1

    def first(self, attempts: Callable[[], Iterable[Any]], judge: Callable[[Any], Any]) -> Any:
        task = Task(attempts, judge)
        self.search.prober.run([task], self.deadline)
        return task.results[0] if task.results else None

    def probe(self, sharing: Sharing, attempts: Attempts, judge: Any = None) -> list[Working]:
        tasks = [Task(each, partial(judge or self.judge, sharing)) for each in attempts.values()]
        self.search.prober.run(tasks, self.deadline)
        self.blocking = [name for name, task in zip(attempts, tasks) if task.has_hung]
        return [
            Working(Operation(name, template, tuple(values), is_checked), *rest)
            for task in tasks
            for (name, template, values, is_checked), *rest in task.results
        ]

    def add_products(self, sharing: Sharing, found: list[Working]) -> None:
        """What one call packs, another may unpack."""
        for operation in (
            each.operation for each in found if each.result == "bytes" and each.operation.values
        ):
            is_closed = not re.search(r"\bmake\w*\(", f"{sharing.source} {operation}")
            if is_closed and len(self.values) < len(VALUES) + MOST_PRODUCTS:
                self.values[re.sub(r"^obj\b", lambda _: sharing.source, str(operation))] = "bytes|buffer|data"

    def choose_observers(self, sharing: Sharing, found: list[Working]) -> None:
        # A method that returns nothing shows nothing, but a property may be None until it is set.
        usable = [each for each, _, result in found if result or not each.template.endswith("()")]
        usable = [each for each in usable if not each.values and not EMPTYING.match(each.name)]
        usable = [each for each in usable if each.is_checked or each.name in SEVERAL_CALLS]
        whole = [each for each in usable if each.name in (*SEVERAL_CALLS, "__len__")]
        methods = [each for each in usable if each.template.endswith("()") and each.name not in OPERATORS]
        sharing.observers = list(dict.fromkeys(whole + methods + usable))[:MOST_OBSERVERS]

    def complete(self, sharing: Sharing, attempts: Attempts, on_empty: Iterable[Operation] = ()) -> None:
        """Finds the operations and their variants, and the teams of those."""
        found = self.probe(sharing, attempts)
        self.add_products(sharing, found)
        # A parser refuses the contents that we have made up, but it has read them by then.
        names = {each.operation.name for each in found}
        found += [Working(each, False, "") for each in on_empty if each.name not in names]
        called = {each.operation.name: each.operation for each in found}
        sharing.uncalled += [
            name for name in attempts if name not in called and not name.endswith(("=", "__buffer__"))
        ]
        lent = self.probe(
            sharing,
            {
                f"{name} {kind}": partial(lending, each, kind)
                for name, each in called.items()
                for kind in LENT
            },
            self.judge_variant,
        )
        with_guests = self.probe(
            sharing, {name: partial(calling_back, each) for name, each in called.items()}, self.judge_variant
        )
        sharing.guest_fillers = fillers_among(with_guests)[:1]
        found += with_guests
        sharing.operations = [each.operation for each in (*found, *lent)] + [CHANGE] * bool(lent)
        loans = [(len(found) + each, len(sharing.operations) - 1) for each in range(len(lent))]
        teams = choose_teams(sharing.operations[: len(found)], [each.changes for each in found], loans)
        tasks = [Task(partial(list, [team]), partial(self.runs_in_turn, sharing)) for team in teams]
        if Clock.now() >= self.deadline:
            self.cut_short.append(self.subject)
        self.search.prober.run(tasks, max(self.deadline, Clock.now() + LEAST_TEAM_SECONDS))
        sharing.teams = [team for team, task in zip(teams, tasks) if task.results]

    def sources(self, call: Call) -> Iterator[str]:
        """The same callable with other arguments."""
        if call.arguments is not None and not call.callee.startswith("factory["):
            function = self.search.evaluate(call.callee)
            for each in calls(call.callee, call.callee, function, self.search.instances, self.values):
                yield with_number(str(each))

    def from_filled(self, source: str) -> Sharing:
        """An iterator or a view is made from a filled instance. Files and callbacks let other threads in."""
        inner, parents = max((each for each in self.filled if each in source), key=len, default=None), ""
        if inner:
            parent, name = self.filled[inner], f"make_{len(self.filled)}"
            parents = parent.parents + making(name, parent.source, parent.fillers)
            source = source.replace(inner, f"{name}()")
        return Sharing(source.replace("io.BytesIO(", "Stream(").replace("*_: None", "*_: pause()"), parents)

    def usefulness(self, call: Call, names: list[str], source: str) -> tuple[bool, int, str] | None:
        """Whether that instance has contents, and how many of its methods are easy to call."""
        make = self.define(self.from_filled(source).making(), "make")
        kind, count = type(make()), 0
        if kind is not type(self.search.evaluate(call)):
            return None
        for name in names[:METHODS_COMPARED]:
            for operation in itertools.islice(candidates(kind, name, {}, VALUES), ARGUMENTS_COMPARED):
                with contextlib.suppress(Exception):
                    self.function_of(operation)(1)(make())
                    count += 1
                    break
        return has_contents(make()), count, source

    def with_contents(self, call: Call, names: list[str]) -> Sharing:
        """A constructor often takes anything. Only the methods show that it wanted a file or a function."""
        judge = partial(self.usefulness, call, names)
        best = self.first(lambda: [str(call)], judge) or [False, 0, str(call)]
        if not best[0] or 2 * best[1] <= len(names[:METHODS_COMPARED]):
            task = Task(partial(self.sources, call), judge, SOURCES_COMPARED)
            self.search.prober.run([task], self.deadline)
            best = max([best, *task.results], key=lambda each: each[:2])
        return self.from_filled(best[2])

    def of_type(self, type_name: str) -> Sharing:
        self.take_share_of_time(type_name)
        call = self.search.subjects[type_name].call

        @lru_cache(maxsize=None)
        def kind() -> type:
            return type(self.search.evaluate(call))

        def attempts(values: dict[str, str]) -> Attempts:
            def of(name: str) -> Iterator[Operation]:
                return candidates(kind(), name, self.search.instances, values)

            return {name: partial(of, name) for name in names if name not in sharing.uncalled}

        names = self.first(lambda: [call], lambda _: names_of(kind(), self.search.catalogue)) or []
        risky = [name for name in names if is_risky(name) and name not in (*CONTAINER_METHODS, *OPERATORS)]
        sharing = self.with_contents(call, [name for name in names if name not in (*risky, "__buffer__")])
        sharing.uncalled = risky
        working = self.probe(sharing, attempts(self.values))
        # A method that waits for contents would block every script in which other calls take them first.
        sharing.uncalled = risky + self.blocking
        working = [each for each in working if each.operation.name not in self.blocking]
        on_empty = [each.operation for each in working]
        self.choose_observers(sharing, working)
        taking_values: Attempts = {each.name: partial(list, [each]) for each in on_empty if each.values}
        sharing.fillers = fillers_among(self.probe(sharing, taking_values))[:MOST_FILLERS]
        if sharing.fillers or sharing.source != str(call):
            self.filled[str(call)] = sharing
        self.complete(sharing, attempts({**self.values, ANOTHER: "other|self"}), on_empty)
        return sharing

    def function_attempts(self, functions: dict[str, Any], **limit: int) -> dict[str, Any]:
        return {
            path: partial(calls, path, path, function, self.search.instances, self.values, **limit)
            for path, function in functions.items()
            if not is_risky(path.rpartition(".")[2])
        }

    def of_functions(self, module: str, functions: dict[str, Any]) -> Sharing:
        """Instances are also made and dropped, since a function may reach them through a registry."""
        self.take_share_of_time(module)
        attempts = self.function_attempts(functions)
        sharing = Sharing("None", uncalled=[path for path in functions if path not in attempts])
        for name in self.search.found[:MOST_CONSTRUCTORS]:
            source = self.search.subjects[name].recipes[0].source.replace("{", "{{").replace("}", "}}")
            attempts[f"{name}()"] = partial(list, [Operation(f"{name}()", f"type({source})", (), False)])
        self.complete(sharing, attempts)
        return sharing

    def learn_products(self) -> None:
        """From the functions that are written in Python too, which are not tested themselves."""
        sharing = Sharing("None")
        attempts = self.function_attempts(self.search.catalogue.functions, most=1)
        self.add_products(sharing, self.probe(sharing, attempts))


def with_number(source: str) -> str:
    return re.sub(r"(?<![\w.'\"])k\b(?!['\"=])", "1", source)


def fillers_among(found: list[Working]) -> list[Operation]:
    return [
        operation
        for operation, changes, _ in found
        if changes
        and not (EMPTYING.match(operation.name) or operation.name.split()[0] in CONTAINER_METHODS)
        and ANOTHER not in operation.values
    ]
