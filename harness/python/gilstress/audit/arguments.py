"""Makes up arguments, as source text, guided by what a callable says of its parameters."""

from __future__ import annotations

import inspect
import itertools
import re
from typing import Iterator, NamedTuple

from .caution import is_risky_parameter, words_of
from .examples import examples

# A harmless string: no resolver takes it for a host, no shell looks it up, and as a path it lies in scratch.
TEXT = '"./x"'
# A harmless number: it is above every process id, port and open descriptor, and as an IPv4 address it lies in
# a block that is never routed.
NUMBER = "5000000"
SMALL_NUMBER = "8"  # only for a parameter whose name says that it is a quantity
QUANTITIES = set(
    """n size sizes count length len maxlen maxsize capacity width height depth rows cols columns dim dims
    ndim shape bits precision seed level limit num order degree idx index pos position offset""".split()
)
# Each value, with the words in a parameter's description that speak for it.
VALUES = {
    TEXT: "str|name|text|pattern",
    NUMBER: "int",
    f"b{TEXT}": "bytes|buffer|data",
    "1.5": "float|double",
    "[]": "list|sequence|iterable",
    "{}": "dict|mapping",
    "lambda *_: None": "callable|func|callback",
    "None": "none|optional",
    "[1.5, 2.5]": "list|sequence|array",
    "io.BytesIO()": "file|stream",
    "object()": "object",
    "()": "tuple",
    "[[1.5, 2.5], [3.5, 4.5]]": "array|matrix",
    f'b{TEXT}.ljust(32, b"x")': "key",
    f"bytearray(b{TEXT})": "buffer",
    "float": "type",
}
MOST_COMBINATIONS = 1000  # for each number of arguments; more reach more constructors, and take longer
MOST_SIGNATURES = 8  # overloads of one callable
GUESSED_PARAMETERS = 3  # for *args, or for a callable with no signature
LONGEST_SIGNATURE = 2000  # characters
SHORT_LIST = 3  # arguments; a longer list is tried only if the signature requires just that many


class Parameter(NamedTuple):
    name: str
    description: str
    required: bool


UNKNOWN = Parameter("", "", False)


def split_parameters(text: str) -> list[Parameter]:
    """Parses what follows the opening bracket of a signature, up to the first keyword-only parameter."""
    pieces, depth = [""], 0
    for character in text:
        depth += (character in "([{<") - (character in ")]}>")
        if depth < 0:
            break
        if character == "," and not depth:
            pieces.append("")
        else:
            pieces[-1] += character
    parameters: list[Parameter] = []
    for piece in map(str.strip, pieces):
        if piece.startswith("*"):
            return parameters + [UNKNOWN] * (GUESSED_PARAMETERS if piece[1:2].isalpha() else 0)
        names = re.findall(r"\w+", re.split(r"[:=\[]", piece)[0] or piece)
        if names and names[-1] not in ("self", "cls"):
            parameters.append(Parameter(names[-1], piece, "=" not in piece))
    return parameters


# For each name of a function or a class, what follows the opening bracket of its signatures in .pyi files.
stubs: dict[str, list[str]] = {}


def read_stub(text: str) -> None:
    """A constructor is filed under the name of its class, and a method as Class.method."""
    owner = ""
    for found in re.finditer(r"^([ \t]*)(class|def) (\w+)\(?", text, re.MULTILINE):
        indent, word, name = found.groups()
        owner = name if word == "class" else owner if indent else ""
        if word != "class":
            key = owner if name in ("__init__", "__new__") else f"{owner}.{name}".lstrip(".")
            stubs.setdefault(key, []).append(text[found.end() : found.end() + LONGEST_SIGNATURE])


def signatures(function: object, name: str) -> list[list[Parameter]]:
    """From stubs, from introspection, and from docstrings, where binding libraries list their overloads."""
    documented = [function, vars(function).get("__init__")] if isinstance(function, type) else [function]
    documents = "\n".join(str(getattr(item, "__doc__", "")) for item in documented)
    texts = re.findall(rf"^\W*(?:\d+\. )?(?:{re.escape(name)}|__init__)\((.*)", documents, re.MULTILINE)
    try:
        texts.insert(0, str(inspect.signature(function))[1:])  # type: ignore[arg-type]
    except Exception:  # the attributes that it reads are the module's own code
        pass
    texts[:0] = stubs.get(str(getattr(function, "__qualname__", name)), [])
    found = [split_parameters(text) for text in texts[:MOST_SIGNATURES]]
    return (
        [parameters for parameters in found if UNKNOWN not in parameters[:1]]
        or found
        or [[UNKNOWN] * GUESSED_PARAMETERS]
    )


def values_for(parameter: Parameter, instances: dict[str, str], values: dict[str, str] = VALUES) -> list[str]:
    """The likeliest first. `instances` maps an expression to the short name of its type."""
    if is_risky_parameter(parameter.name):
        return []
    mentioned = set(re.findall(r"\w+", parameter.description.lower()))
    named = [source for source, kind in instances.items() if kind.lower() in mentioned]
    small = [] if QUANTITIES.isdisjoint(words_of(parameter.name)) else [SMALL_NUMBER]
    truth = ["False"] if "bool" in mentioned else []
    plain = sorted(values, key=lambda value: not re.search(values[value], parameter.description.lower()))
    return list(dict.fromkeys([*named, *small, *truth, *plain, *instances]))


def argument_lists(
    function: object, name: str, instances: dict[str, str], most: int, values: dict[str, str] = VALUES
) -> Iterator[tuple[str, ...]]:
    """Those of known calls first. Then made-up ones, shortest first, and none longer than `most`."""
    yield from examples.get(name, [])
    yield ()
    overloads = signatures(function, name)
    seen = set()
    for count in range(1, most + 1):
        for parameters in overloads:
            required = sum(parameter.required for parameter in parameters)
            # A docstring seldom marks what is optional, so short lists are always tried.
            if count > len(parameters) or (count > SHORT_LIST and count != required):
                continue
            width = int(MOST_COMBINATIONS ** (1 / count) + 0.5)
            pools = [values_for(parameter, instances, values)[:width] for parameter in parameters[:count]]
            # A likely value in each place comes before an unlikely one in any.
            for ranks in sorted(itertools.product(*(range(len(pool)) for pool in pools)), key=sum):
                arguments = tuple(pool[rank] for pool, rank in zip(pools, ranks))
                if arguments not in seen:
                    seen.add(arguments)
                    yield arguments
