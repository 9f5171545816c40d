"""Takes arguments from the calls in a script, a test suite or a docstring. None of that code is run.

An argument is of use if it is made of literals, of variables that were assigned such a value, and of the
audited modules' own names.
"""

from __future__ import annotations

import ast
import contextlib
import copy
import doctest
import re
import textwrap
import tokenize
from pathlib import Path
from typing import Iterable

from .caution import is_risky, is_risky_parameter

MOST_EXAMPLES = 8  # of one callable
LONGEST_ARGUMENT = 400  # characters
DEEPEST_VARIABLE = 4  # one that is made of another, and so on
BUILT_INS = frozenset("bool bytearray bytes dict float frozenset int list object range set str tuple".split())
# A text like this may name a host, or a path outside the scratch folder.
REACHES_OUTSIDE = re.compile(r"^[/~]|\.\./|://|localhost|\w\.\w+\.\w|:\d")
FENCED = re.compile(r"^[ \t]*```(?:py|python)?\n(.*?)^[ \t]*```", re.MULTILINE | re.DOTALL)

# For each callable's last name, its lists of arguments.
examples: dict[str, list[tuple[str, ...]]] = {}


class NotClosed(Exception):
    """The expression needs something that a script of ours cannot have."""


class Closer(ast.NodeTransformer):
    """Rewrites an expression so that it needs only the audited modules."""

    def __init__(self, paths: dict[str, str], variables: dict[str, ast.expr]) -> None:
        self.paths, self.variables, self.depth = paths, variables, 0

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id in self.variables and self.depth < DEEPEST_VARIABLE:
            self.depth += 1
            value: ast.AST = self.visit(copy.deepcopy(self.variables[node.id]))
            self.depth -= 1
            return value
        if node.id in self.paths and not is_risky(self.paths[node.id].rpartition(".")[2]):
            return ast.parse(self.paths[node.id], mode="eval").body
        if node.id not in BUILT_INS:
            raise NotClosed
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if is_risky(node.attr) or node.attr.startswith("__"):
            raise NotClosed
        return self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        text = node.value.decode("latin-1") if isinstance(node.value, bytes) else node.value
        if isinstance(text, str) and REACHES_OUTSIDE.search(text):
            raise NotClosed
        return node

    def source_of(self, node: ast.expr) -> str:
        source = ast.unparse(self.visit(copy.deepcopy(node)))
        if len(source) > LONGEST_ARGUMENT:
            raise NotClosed
        return source


def imported_paths(tree: ast.AST, roots: Iterable[str]) -> dict[str, str]:
    paths = {root: root for root in roots}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            paths.update({each.asname: each.name for each in node.names if each.asname})
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            paths.update({each.asname or each.name: f"{node.module}.{each.name}" for each in node.names})
    return {name: path for name, path in paths.items() if path.partition(".")[0] in roots}


def add_call(call: ast.Call, closer: Closer) -> None:
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
    known = examples.setdefault(closer.paths.get(name, name).rpartition(".")[2], [])
    if len(known) == MOST_EXAMPLES or any(
        not each.arg or is_risky_parameter(each.arg) for each in call.keywords
    ):
        return
    closer.depth = 0
    try:
        arguments = [closer.source_of(each) for each in call.args if not isinstance(each, ast.Starred)]
        arguments += [f"{each.arg}={closer.source_of(each.value)}" for each in call.keywords]
    except NotClosed:
        return
    if arguments and tuple(arguments) not in known:
        known.append(tuple(arguments))


def read_source(source: str, roots: Iterable[str], paths: dict[str, str]) -> None:
    """`paths` has the names that the code may use without importing them."""
    tree = ast.parse(source)
    closer = Closer({**paths, **imported_paths(tree, roots)}, {})
    statements = [node for node in ast.walk(tree) if isinstance(node, (ast.Assign, ast.Call))]
    for node in sorted(
        statements,
        key=lambda node: (node.end_lineno or 0, node.end_col_offset or 0, isinstance(node, ast.Assign)),
    ):
        if isinstance(node, ast.Call):
            add_call(node, closer)
        elif isinstance(node.targets[0], ast.Name):
            closer.variables[node.targets[0].id] = node.value


def read_files(path: Path, roots: Iterable[str]) -> None:
    """A folder may hold files that are not meant to be valid, so only a file that is named must be."""
    for file in sorted(path.rglob("*.py")) if path.is_dir() else [path]:
        try:
            with tokenize.open(file) as text:
                read_source(text.read(), roots, {})
        except (SyntaxError, ValueError, RecursionError):
            if file == path:
                raise


def read_docstring(text: str, roots: Iterable[str], paths: dict[str, str]) -> None:
    """Its examples are written as for doctest, or in Markdown's fences."""
    sources = [textwrap.dedent(each) for each in FENCED.findall(text)]
    with contextlib.suppress(ValueError):
        if ">>>" in text:
            sources.append("".join(each.source for each in doctest.DocTestParser().get_examples(text)))
    for source in sources:
        with contextlib.suppress(SyntaxError, ValueError):
            read_source(source, roots, paths)


def share_examples(first_parameters: dict[str, str]) -> None:
    """A callable that has no example gets the first arguments of those whose first parameter has its name."""
    known: dict[str, list[tuple[str, ...]]] = {}
    for name, parameter in first_parameters.items():
        known.setdefault(parameter, []).extend(each[:1] for each in examples.get(name, ()))
    for name, parameter in first_parameters.items():
        if parameter and not is_risky_parameter(parameter) and not examples.get(name):
            examples[name] = list(dict.fromkeys(known[parameter]))[:MOST_EXAMPLES]
