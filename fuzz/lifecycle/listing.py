"""Writes a program of operations as a script that needs none of these files."""

from __future__ import annotations

import ast
import os
from typing import Callable, Dict, List, Tuple

from operations import THREADS

Program = Dict[str, List[Tuple[Callable[[int], None], int]]]


def name_defined_by(statement: ast.stmt) -> str | None:
    if isinstance(statement, ast.Import):
        return statement.names[0].asname or statement.names[0].name
    if isinstance(statement, ast.FunctionDef):
        return statement.name
    if isinstance(statement, ast.AnnAssign):
        return ast.unparse(statement.target) if statement.value else None
    return ast.unparse(statement.targets[0]) if isinstance(statement, ast.Assign) else None


def without_annotations(statement: ast.stmt) -> ast.stmt:
    if isinstance(statement, ast.AnnAssign) and statement.value:
        return ast.copy_location(ast.Assign([statement.target], statement.value), statement)
    for node in ast.walk(statement):
        if isinstance(node, ast.FunctionDef):
            node.returns = None
        elif isinstance(node, ast.arg):
            node.annotation = None
    return statement


class Listing:
    """Reads the sources in set-up, which leaves each run only strings to join."""

    def __init__(self, sources: list[str], build_dir: str, device: tuple[int, int]) -> None:
        statements = {}
        for source in sources:
            with open(source, encoding="utf-8") as file:
                for statement in ast.parse(file.read()).body:
                    name = name_defined_by(statement)
                    if name:
                        statements[name] = without_annotations(statement)
        imports_first = sorted(statements, key=lambda name: not isinstance(statements[name], ast.Import))
        self.texts = {name: ast.unparse(statements[name]) for name in imports_first}
        self.needs = {name: self.closure(name, statements) for name in statements}
        self.head = [f"import sys\nsys.path.insert(0, {build_dir!a})"] if os.path.isdir(build_dir) else []
        self.set_up = f"new_event = open_queue{device}\n# gilstress: snapshot"

    def closure(self, name: str, statements: dict[str, ast.stmt]) -> set[str]:
        used = {node.id for node in ast.walk(statements[name]) if isinstance(node, ast.Name)}
        return {name}.union(*(self.closure(other, statements) for other in used & set(statements) - {name}))

    def of(self, program: Program) -> str:
        needed, bodies, starts = set(self.needs["open_queue"]), [], []
        for name, steps in program.items():
            needed |= self.needs[THREADS[name].__name__]
            starts.append(f"{THREADS[name].__name__}({name})")
            bodies.append(f"def {name}():")
            for operation, slot in steps:
                needed |= self.needs[operation.__name__]
                bodies.append(f"    {operation.__name__}({slot})")
        end = [f"for join in [{', '.join(starts)}]:\n    join()"]
        if "callbacks" in needed:
            needed.add("await_callbacks")
            end.append("await_callbacks()")
        definitions = filter(needed.__contains__, self.texts)
        lines = [*self.head, *map(self.texts.__getitem__, definitions), self.set_up, *bodies, *end]
        return "\n".join(["# gilstress: script begins", *lines, "# gilstress: script ends"])
