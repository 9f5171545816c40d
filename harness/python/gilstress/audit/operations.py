"""The calls that might be made on an instance or a module, as text. sharing.py finds those that work."""

from __future__ import annotations

import inspect
import itertools
import re
import types
from typing import Iterable, Iterator, NamedTuple

from .arguments import NUMBER, TEXT, argument_lists, signatures
from .catalogue import Catalogue, is_name
from .caution import is_risky_parameter
from .races import Operation

# Each value depends on the number k, so that threads give different ones, and a new object each time.
KEY = f"{TEXT} + str(k)"
KEYS = f"[{TEXT} + str(k + n) for n in range(8)]"
BYTES = f'b{TEXT[:-1]}%d" % k * 1500'  # Libraries keep the GIL for a short one.
VALUES = {
    KEY: "str|name|text|pattern|key",
    f"{NUMBER} + k": "int",
    BYTES: "bytes|buffer|data",
    f"{{{KEY}: {KEY}}}": "dict|mapping",
    KEYS: "list|sequence|iterable",
    "1.5 + k": "float|double",
    "[1.5, 2.5 + k]": "list|sequence|array",
    f"[{NUMBER} + k + n for n in range(8)]": "list|sequence|iterable",
    "lambda *_: pause([])": "callable|func|callback",
    f"Stream({BYTES})": "file|stream",
    f"bytearray({BYTES})": "buffer",
    f"[({KEY}, {KEY})]": "pairs|items",
    f"({KEY}, {KEY})": "tuple",
    "None": "none|optional",
}
INDEX = "k % 2"  # only for an instance that has a length, where it is an index or an item and no process id
ANOTHER = "make()"  # a second instance
# Values whose Python code runs inside the call. With a GIL, most methods can be overtaken only there.
CALLING_BACK = ("Guest(k)", "{Guest(k): Guest(k)}", "[Guest(k), Guest(k + 1)]", f"Text({KEY})")
HOOK = (
    "default=lambda _: pause()"  # By convention, a serializer calls this for an object that it does not know.
)


class Loans(NamedTuple):
    """Values that another thread changes during the call."""

    calling_back: tuple[str, ...]
    for_hook: tuple[str, ...]
    plain: tuple[str, ...]


LENT = {
    "list": Loans(
        (
            "[Guest(n) for n in range(4)]",
            f"[Number({NUMBER} + n) for n in range(4)]",
            "[(Guest(n), Guest(n)) for n in range(4)]",
        ),
        ("[[Guest(n), Guest(n)] for n in range(3)]",),
        (KEYS, f"[{NUMBER} + k + n for n in range(8)]", "[1.5 + n for n in range(8)]"),
    ),
    "dict": Loans(
        ("{Guest(n): Guest(n) for n in range(4)}", f"{{key: Guest(k) for key in {KEYS}}}"),
        (f"{{key: [Guest(k), Guest(k)] for key in {KEYS}[:3]}}",),
        (f"{{key: [key + key] for key in {KEYS}}}", f"{{key: key + key for key in {KEYS}}}"),
    ),
    "bytearray": Loans((), (), (f"bytearray({BYTES})",)),
}
CHANGE = Operation("a change to its argument", "loan.change()", (), False)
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
    "__iand__": "obj &= {}",
    "__add__": "obj + {}",
    "__or__": "obj | {}",
    "__eq__": "obj == {}",
    "__hash__": "hash(obj)",
    "__repr__": "repr(obj)",
    "__copy__": "obj.__copy__()",
    "__reduce__": "obj.__reduce__()",
}
SEVERAL_CALLS = frozenset({"__iter__", "__buffer__"})  # Nobody expects these to be atomic.
MOST_ARGUMENTS = 3
MOST_ATTEMPTS = 400  # for one operation


def is_wrapped_native(member: object) -> bool:
    """pybind11 and nanobind make ordinary properties of native functions."""
    return isinstance(member, property) and not isinstance(member.fget, types.FunctionType)


def names_of(kind: type, catalogue: Catalogue) -> list[str]:
    """A setter's name ends with =. What is written in Python, or is the interpreter's, is left out."""
    names = []
    for base in filter(catalogue.name_of, kind.__mro__):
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


def with_values(name: str, template: str, pool: Iterable[str]) -> Iterator[Operation]:
    for values in itertools.product(pool, repeat=template.count("{}")):
        yield Operation(name, template, values, name not in SEVERAL_CALLS)


def calls(
    name: str,
    callee: str,
    function: object,
    instances: dict[str, str],
    values: dict[str, str],
    most: int = MOST_ARGUMENTS,
) -> Iterator[Operation]:
    """A call with arguments is likelier to change something, so the one without comes after those.

    A docstring may show `name()` for a method that does take arguments. Guesses follow, in case it does.
    """
    last_name = name.rpartition(".")[2]
    lists = argument_lists(function, last_name, instances, most, values)
    guesses = () if any(signatures(function, last_name)) else argument_lists(None, "?", instances, 1, values)
    escaped = callee.replace("{", "{{").replace("}", "}}")
    for arguments in itertools.chain(itertools.islice(filter(None, lists), MOST_ATTEMPTS), [()], guesses):
        parts = [re.fullmatch(r"(\w+=(?!=))?(.*)", value, re.DOTALL) for value in arguments]
        holes = ", ".join(f"{part[1] or ''}{{}}" for part in parts if part)
        yield Operation(name, f"{escaped}({holes})", tuple(part[2] for part in parts if part), True)


def candidates(
    kind: type, name: str, instances: dict[str, str], values: dict[str, str]
) -> Iterator[Operation]:
    if hasattr(kind, "__len__"):
        values = {**values, INDEX: "index|int|pos"}
    if name == "__eq__":
        return with_values(name, OPERATORS[name], [ANOTHER] if ANOTHER in values else [])
    if name == "__call__":
        return calls(name, "obj", kind.__call__, instances, values)
    if name in OPERATORS:
        return with_values(name, OPERATORS[name], values)
    if name.endswith("="):
        return with_values(name, f"obj.{name[:-1]} = {{}}", values)
    if inspect.isdatadescriptor(inspect.getattr_static(kind, name, None)):
        return with_values(name, f"obj.{name}", [])
    return calls(name, f"obj.{name}", getattr(kind, name, None), instances, values)


def consuming(operation: Operation) -> Operation:
    """For a call that returns an iterator or a view, whose use is what touches the instance."""
    return operation._replace(template=f"list(itertools.islice({operation.template}, 100))", is_checked=False)


def varied(
    operation: Operation, suffix: str, places: Iterable[int], values: Iterable[str]
) -> Iterator[Operation]:
    for place, value in itertools.product(places, values):
        changed = (*operation.values[:place], value, *operation.values[place + 1 :])
        yield Operation(f"{operation.name} {suffix}", operation.template, changed, False)


def calling_back(operation: Operation) -> Iterator[Operation]:
    """The same call with Python code in its arguments: in all that take it, and failing that in one."""
    suffix, count = "with callbacks", len(operation.values)
    if count > 1:
        yield Operation(f"{operation.name} {suffix}", operation.template, (CALLING_BACK[0],) * count, False)
    for place, value in enumerate(operation.values):
        yield from varied(
            operation, suffix, [place], [*CALLING_BACK, f"Number({value})", f"map(pause, {value})"]
        )


def lending(operation: Operation, kind: str) -> Iterator[Operation]:
    hooked = operation._replace(template=operation.template.replace("{})", f"{{}}, {HOOK})", 1))
    for call, values in zip((operation, hooked, operation), LENT[kind]):
        lent = [f"loan.lend(lambda: {value})" for value in values]
        yield from varied(call, f"of a shared {kind}", range(len(operation.values)), lent)
