"""Finds the calls that can be made on a type's instances, or on a module, for threads to make at once."""

from __future__ import annotations

import inspect
import itertools
import re
import time
import types
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Iterator

from .arguments import NUMBER, TEXT, argument_lists
from .catalogue import is_name
from .caution import CONTAINER_METHODS, is_risky, is_risky_parameter
from .probe import Task
from .races import ORDERS, RESULTS, Operation, making
from .recipes import Search

# Each value depends on the number k, so that threads give different ones, and a new object each time.
KEY = f"{TEXT} + str(k)"
VALUES = {
    KEY: "str|name|text|pattern|key",
    f"{NUMBER} + k": "int",
    f'b{TEXT[:-1]}%d" % k * 1000': "bytes|buffer|data",  # Libraries keep the GIL for a short one.
    f"{{{KEY}: {KEY}}}": "dict|mapping",
    f"[{KEY}, {TEXT}]": "list|sequence|iterable",
    "1.5 + k": "float|double",
    "[1.5, 2.5 + k]": "list|sequence|array",
    "lambda *_: None": "callable|func|callback",
    f"io.BytesIO(b{TEXT} * 1000)": "file|stream",
    "None": "none|optional",
}
INDEX = "k % 2"  # only between square brackets, where it can be no process id
# What each special method is called by. {} stands for a value.
OPERATORS = {
    "__setitem__": "obj[{}] = {}",
    "__getitem__": "obj[{}]",
    "__delitem__": "del obj[{}]",
    "__contains__": "{} in obj",
    "__len__": "len(obj)",
    "__next__": "next(obj)",
    "__iter__": "list(itertools.islice(obj, 100))",
    "__buffer__": "bytes(memoryview(obj))",
    "__call__": "obj({})",
    "__iadd__": "obj += {}",
    "__ior__": "obj |= {}",
    "__add__": "obj + {}",
    "__eq__": "obj == obj",
    "__hash__": "hash(obj)",
    "__repr__": "repr(obj)",
}
SEVERAL_CALLS = frozenset({"__iter__", "__buffer__"})  # Nobody expects these to be atomic.
MOST_ARGUMENTS = 3
MOST_ATTEMPTS = 300  # for one operation
SLOWEST_OPERATION = 0.004  # seconds of processor time for a call
CLOCK_PAUSE = 0.011  # seconds, in which most clocks move
MOST_FILLERS = 2
MOST_OBSERVERS = 3
MOST_PRODUCTS = 4
MOST_CONSTRUCTORS = 4  # that race with a module's functions
MOST_PAIRS = 96  # of one type


@dataclass
class Sharing:
    """What threads can do with one type, or with one module."""

    source: str  # an expression that makes what they share
    fillers: list[Operation] = field(default_factory=list)  # They give a new instance some contents.
    observers: list[Operation] = field(default_factory=list)  # They show its contents.
    operations: list[Operation] = field(default_factory=list)
    uncalled: list[str] = field(default_factory=list)
    pairs: list[tuple[int, int]] = field(default_factory=list)


def with_values(name: str, template: str, pools: list[list[str]]) -> Iterator[Operation]:
    for values in itertools.product(*pools):
        yield Operation(name, template, values, name not in SEVERAL_CALLS)


class Finder:
    """Methods that evaluate the module's code run only in a prober's children."""

    def __init__(self, search: Search, deadline: float) -> None:
        self.search, self.deadline = search, deadline
        self.scope = {**search.namespace, "itertools": itertools, "re": re}
        exec(RESULTS, self.scope)
        self.values = dict(VALUES)

    def define(self, text: str, name: str) -> Any:
        scope = dict(self.scope)
        exec(text, scope)
        return scope[name]

    def function_of(self, operation: Operation) -> Any:
        return self.define(operation.definition("operation"), "operation")

    def calls(
        self, name: str, callee: str, function: object, most: int = MOST_ARGUMENTS
    ) -> Iterator[Operation]:
        """A call with arguments is likelier to change something, so the one without comes last."""
        lists = argument_lists(function, name.rpartition(".")[2], self.search.instances, most, self.values)
        for values in itertools.chain(itertools.islice(filter(None, lists), MOST_ATTEMPTS), [()]):
            parts = [re.fullmatch(r"(\w+=(?!=))?(.*)", value, re.DOTALL) for value in values]
            holes = ", ".join(f"{part[1] or ''}{{}}" for part in parts if part)
            yield Operation(name, f"{callee}({holes})", tuple(part[2] for part in parts if part), True)

    def candidates(self, kind: type, name: str) -> Iterator[Operation]:
        member = inspect.getattr_static(kind, name.rstrip("="), None)
        if name in OPERATORS:
            pools = [[*self.values, *[INDEX] * name.endswith("item__")]] * OPERATORS[name].count("{}")
            return with_values(name, OPERATORS[name], pools)
        if name.endswith("="):
            return with_values(name, f"obj.{name[:-1]} = {{}}", [list(self.values)])
        if inspect.isdatadescriptor(member):
            return with_values(name, f"obj.{name}", [])
        return self.calls(name, f"obj.{name}", getattr(kind, name, None))

    def names_of(self, sharing: Sharing) -> list[str]:
        """A setter's name ends with =. What is written in Python, or is the interpreter's, is left out."""
        instance = eval(sharing.source, self.scope)
        names = []
        for base in filter(self.search.catalogue.name_of, type(instance).__mro__):
            for name, member in vars(base).items():
                if isinstance(member, (types.FunctionType, property)) and not is_wrapped_native(member):
                    continue
                if name in OPERATORS and member is not None:
                    names.append(name)
                elif is_name(name) and name[0] != "_" and inspect.isdatadescriptor(member):
                    names += [name] if is_risky_parameter(name) else [name, f"{name}="]
                elif is_name(name) and name[0] != "_" and callable(member) and not isinstance(member, type):
                    names.append(name)
        return list(dict.fromkeys([*names, "__buffer__"]))

    def judge(self, sharing: Sharing, operation: Operation) -> tuple[Operation, bool, bool]:
        """Raises unless it can be called. Gives the operation, whether it changes what the observers show,
        and whether its result is bytes that are worth passing on."""
        make, function, plain = (
            self.define(making(sharing.source, sharing.fillers), "make"),
            self.function_of(operation),
            self.scope["plain"],
        )
        attempt = self.scope["attempt"]
        first, obj = function(1)(make()), make()
        observers = [self.function_of(each)(1) for each in sharing.observers]
        before = plain([attempt(each, make()) for each in observers])
        start = time.process_time()
        results = [attempt(function(k), obj) for k in (1, 3, 1, 4)]
        if time.process_time() - start > SLOWEST_OPERATION * len(results):
            raise ValueError("too slow")
        changes = plain([attempt(each, obj) for each in observers]) != before or plain(results[0]) != plain(
            results[2]
        )
        time.sleep(CLOCK_PAUSE)
        again = attempt(function(1), make())
        is_steady = operation.is_checked and plain(first) == plain(results[0]) == plain(again)
        return operation._replace(is_checked=is_steady), changes, type(first) is bytes and len(first) > 0

    def probe(self, sharing: Sharing, attempts: dict[str, Any]) -> dict[str, tuple[Operation, bool, bool]]:
        tasks = {name: Task(each, partial(self.judge, sharing)) for name, each in attempts.items()}
        self.search.prober.run(list(tasks.values()), self.deadline)
        found = {name: task.results[0] for name, task in tasks.items() if task.results}
        return {
            name: (Operation(name, template, tuple(values), is_checked), changes, is_product)
            for name, ((_, template, values, is_checked), changes, is_product) in found.items()
        }

    def add_product(self, sharing: Sharing, operation: Operation) -> None:
        """What one call packs, another may unpack."""
        source = operation.template.format(*operation.values)
        if operation.values and len(self.values) < len(VALUES) + MOST_PRODUCTS:
            self.values[re.sub(r"^obj\b", lambda _: sharing.source, source)] = "bytes|buffer|data"

    def choose_observers(self, sharing: Sharing, found: list[Operation]) -> None:
        usable = [each for each in found if not each.values and each.name not in CONTAINER_METHODS]
        usable = [each for each in usable if each.is_checked or each.name in SEVERAL_CALLS]
        whole = [each for each in usable if each.name in (*SEVERAL_CALLS, "__len__")]
        calls = [each for each in usable if each.template.endswith("()")]
        sharing.observers = list(dict.fromkeys(whole + calls + usable))[:MOST_OBSERVERS]

    def complete(self, sharing: Sharing, attempts: dict[str, Any]) -> None:
        found = self.probe(sharing, attempts)
        for operation, _, is_product in found.values():
            if is_product:
                self.add_product(sharing, operation)
        sharing.operations = [operation for operation, _, _ in found.values()]
        sharing.uncalled += [
            name for name in attempts if name not in found and not name.endswith(("=", "__buffer__"))
        ]
        changing = [changes for _, changes, _ in found.values()]
        pairs = itertools.combinations_with_replacement(range(len(found)), 2)
        # Two calls that seem only to read can still race, as on a cache, but mostly where they are the same.
        ranked = sorted(
            pairs,
            key=lambda pair: (pair[0] != pair[1], -changing[pair[0]] - changing[pair[1]], pair[1] - pair[0]),
        )
        tasks = [
            Task(partial(list, [pair]), partial(self.runs_in_turn, sharing)) for pair in ranked[:MOST_PAIRS]
        ]
        self.search.prober.run(tasks, self.deadline)
        sharing.pairs = [pair for pair, task in zip(ranked, tasks) if task.results]

    def runs_in_turn(self, sharing: Sharing, pair: tuple[int, int]) -> bool:
        """A pair that crashes or blocks with no second thread says nothing about threads."""
        make, functions = (
            self.define(making(sharing.source, sharing.fillers), "make"),
            [self.function_of(sharing.operations[each]) for each in pair],
        )
        for order in ORDERS:
            obj, calls = make(), self.scope["calls_of"](functions)
            for side in order:
                self.scope["attempt"](calls[side].pop(0), obj)
        return True

    def of_type(self, source: str) -> Sharing:
        sharing, listing = (
            Sharing(source),
            Task(partial(list, [source]), lambda _: self.names_of(Sharing(source))),
        )
        self.search.prober.run([listing], self.deadline)
        names = listing.results[0] if listing.results else []
        sharing.uncalled = [
            name for name in names if is_risky(name) and name not in (*CONTAINER_METHODS, *OPERATORS)
        ]

        def attempts_of(name: str) -> Iterator[Operation]:
            return self.candidates(type(eval(source, self.scope)), name)

        attempts = {name: partial(attempts_of, name) for name in names if name not in sharing.uncalled}
        on_empty = [each for each, _, _ in self.probe(sharing, attempts).values()]
        self.choose_observers(sharing, on_empty)
        taking_values: dict[str, Any] = {each.name: partial(list, [each]) for each in on_empty if each.values}
        changing = [each for each, changes, _ in self.probe(sharing, taking_values).values() if changes]
        sharing.fillers = [each for each in changing if each.name not in CONTAINER_METHODS][:MOST_FILLERS]
        self.complete(sharing, attempts)
        return sharing

    def of_functions(self, functions: dict[str, Any]) -> Sharing:
        """Instances are also made and dropped, since a function may reach them through a registry."""
        sharing = Sharing("None", uncalled=[path for path in functions if is_risky(path.rpartition(".")[2])])
        attempts: dict[str, Any] = {
            path: partial(self.calls, path, path, function)
            for path, function in functions.items()
            if path not in sharing.uncalled
        }
        for name in self.search.found[:MOST_CONSTRUCTORS]:
            source = self.search.subjects[name].recipes[0].source.replace("{", "{{").replace("}", "}}")
            attempts[f"{name}()"] = partial(list, [Operation(f"{name}()", f"type({source})", (), False)])
        self.complete(sharing, attempts)
        return sharing

    def learn_products(self) -> None:
        """From the functions that are written in Python too, which are not tested themselves."""
        sharing = Sharing("None")
        functions = {
            path: each
            for path, each in self.search.catalogue.functions.items()
            if not is_risky(path.rpartition(".")[2])
        }
        with_one = {path: partial(self.calls, path, path, each, 1) for path, each in functions.items()}
        for operation, _, is_product in self.probe(sharing, with_one).values():
            if is_product:
                self.add_product(sharing, operation)


def is_wrapped_native(member: object) -> bool:
    """pybind11 and nanobind make ordinary properties of native functions."""
    return isinstance(member, property) and not isinstance(member.fget, types.FunctionType)
