"""Looks at the modules, and writes the plan that harness/audit/audit.c carries out.

{"refusal": [exit status, message]}, or
{"note": text or null,
 "groups": [{"script": all that its types' scripts do,
             "types": [{"name", "made_by", "control": a script, "script": all of `during_life`,
                        "during_life": [{"name", "description", "script"}], "at_exit": [the same],
                        "sharing": as below}]}],
 "modules": [{"name", "sharing"}], for the modules that have native functions,
 "others": [{"name", "obstacle"}]}

A "sharing" is {"script": a text with a line TEAMS_LINE, "uncalled": [names],
"operations": [{"name", "method": the number of the first that calls the same method, "function",
                "definition", "is_checked"}],
"teams": [[two or three numbers of operations]]}.
"""

from __future__ import annotations

import ast
import importlib
import inspect
import io
import json
import os
import re
import runpy
import sys
import traceback
import types
import warnings
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any, Iterator

from ..runner import CANNOT_TEST, WRONG_INPUT
from .arguments import read_stub, signatures
from .catalogue import Catalogue, extensions_under, is_name
from .confinement import confine_probe, what_is_missing
from .examples import read_docstring, read_files, share_examples
from .judging import Sharing
from .lifecycles import Lifecycle, Recipe, Writer, at_exit, control, during_life
from .probe import Clock, Prober, Task, describe_error
from .races import RACING, TOOLS, observing
from .recipes import SEARCH_SECONDS, Call, Search
from .sharing import Finder

TEAMS_LINE = "# The teams go here.\n"  # as in harness/audit/team_findings.c
OPERATION_SECONDS = 30  # for finding the operations of all types
MOST_NAMED = 8  # types in a note
GROUP_SIZE = 8  # types that share a snapshot, as long as none of them fails


class Refusal(Exception):
    """Its arguments are an exit status and a message."""


def import_trouble(name: str, scratch: str) -> str:
    """Imports the module here only if a child has survived doing so."""
    task = Task(lambda: [f"import {name}"], lambda _: bool(importlib.import_module(name)))
    Prober(scratch, list, trusted=True).run([task])
    if task.results:
        importlib.import_module(name)
    return task.accident or task.error


def import_modules(names: list[str], scratch: str) -> None:
    for name in names:
        if not is_name(name):
            raise Refusal(WRONG_INPUT, f"audit takes names as `import` does, and '{name}' is none")
        trouble = import_trouble(name, scratch)
        if trouble:
            raise Refusal(CANNOT_TEST, f"cannot import {name} on {sys.executable}: {trouble}")
        for inner in extensions_under(sys.modules[name]):
            if inner not in sys.modules:
                import_trouble(inner, scratch)


class Factory:
    """The user's file. Each child loads it, since the threads that it starts would not survive a fork."""

    def __init__(self, path: str, namespace: dict[str, Any]) -> None:
        self.path, self.namespace = path, namespace

    def load(self) -> None:
        if self.path:
            self.namespace["factory"] = runpy.run_path(self.path)

    def load_and_confine(self, folder: str) -> None:
        self.load()
        confine_probe(folder)

    def contents(self, catalogue: Catalogue, _: str) -> dict[str, Any]:
        """The type that each function makes and that each variable holds; or what went wrong."""

        def name_of(instance: object) -> str | None:
            return next(filter(None, map(catalogue.name_of, type(instance).__mro__)), None)

        try:
            self.load()
            public = {name: item for name, item in self.namespace["factory"].items() if name[0] != "_"}
            return {
                "makes": {name: name_of(item()) for name, item in public.items() if self.is_maker(item)},
                "holds": {name: name_of(item) for name, item in public.items()},
            }
        except BaseException as error:
            lines = [
                at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == self.path
            ]
            place = f" at line {lines[-1]}" if lines else ""
            status = CANNOT_TEST if isinstance(error, ImportError) else WRONG_INPUT
            return {"refusal": [status, f"the factory {self.path} fails{place}: {describe_error(error)}"]}

    def is_maker(self, item: Any) -> bool:
        if not inspect.isfunction(item) or item.__globals__.get("__file__") != self.path:
            return False
        return all(each.default is not each.empty for each in inspect.signature(item).parameters.values())

    def supply(self, search: Search, scratch: str) -> None:
        task = Task(lambda: [f"the factory {self.path}"], partial(self.contents, search.catalogue))
        Prober(scratch, list, trusted=True).run([task])
        contents: dict[str, Any] = (
            task.results[0] if task.results else {"refusal": [WRONG_INPUT, task.accident]}
        )
        if "refusal" in contents:
            raise Refusal(*contents["refusal"])
        for variable, name in contents["holds"].items():
            if name:
                search.instances[f'factory["{variable}"]'] = name.rpartition(".")[2]
        for function, name in contents["makes"].items():
            if name:
                call = Call(f'factory["{function}"]', ())
                check = search.adopt(name, call, Prober(scratch, self.load, trusted=True))
                if not check.results:
                    raise Refusal(WRONG_INPUT, f"in the factory {self.path}: {check.accident or check.error}")
        if not any([*contents["holds"].values(), *contents["makes"].values()]):
            raise Refusal(
                WRONG_INPUT,
                f"the factory {self.path} gives no instance of the audited types; it needs a function that "
                "takes no argument and returns one",
            )


def plan_lifecycles(writer: Writer, type_name: str, lives: list[Lifecycle]) -> Iterator[dict[str, str]]:
    counts: Counter[str] = Counter()
    for life in lives:
        counts[life.name] += 1
        number = f"-{counts[life.name]}" if counts[life.name] > 1 else ""
        yield {
            "name": re.sub(r"[^\w.-]", "_", f"{type_name}-{life.name}{number}"),
            "description": life.description,
            "script": writer.script(f"{type_name}, {life.description}.", life.body),
        }


def whole_life(writer: Writer, recipes: list[Recipe]) -> str:
    bodies = [life.body for recipe in recipes for life in during_life(recipe)]
    return writer.script("Every lifecycle but the exit.", "".join(bodies))


def plan_sharing(writer: Writer, name: str, sharing: Sharing) -> dict[str, Any]:
    functions = [
        re.sub(r"\W", "_", f"use_{number}_{each.name}") for number, each in enumerate(sharing.operations)
    ]
    definitions = [each.definition(function) for each, function in zip(sharing.operations, functions)]
    methods = [each.name.split()[0] for each in sharing.operations]
    # The writer adds the imports that it sees a need for.
    everything = "".join(definitions) + TEAMS_LINE
    body = TOOLS + sharing.making() + observing(sharing.observers) + everything + RACING
    return {
        "script": writer.script(f"{name}, used by several threads at once.", body).replace(
            everything, TEAMS_LINE
        ),
        "operations": [
            {
                "name": each.name,
                "method": methods.index(each.name.split()[0]),
                "function": function,
                "definition": definition,
                "is_checked": each.is_checked,
            }
            for each, function, definition in zip(sharing.operations, functions, definitions)
        ],
        "uncalled": sharing.uncalled,
        "teams": sharing.teams,
    }


def plan_modules(writer: Writer, finder: Finder, names: list[str]) -> Iterator[dict[str, Any]]:
    functions = finder.search.catalogue.functions
    native = {path: each for path, each in functions.items() if not isinstance(each, types.FunctionType)}
    for name in names:
        own = {path: native.pop(path) for path in list(native) if path.startswith(f"{name}.")}
        sharing = finder.of_functions(name, own) if own else None
        if sharing and sharing.teams:
            yield {"name": name, "sharing": plan_sharing(writer, name, sharing)}


def read_hints(catalogue: Catalogue, calls_from: str) -> None:
    """Learns arguments from stubs, from the examples in docstrings, and from the user's calls."""
    for root in catalogue.roots.values():
        folders = [Path(each) for each in vars(root).get("__path__", ())]
        beside = (
            Path(vars(root).get("__file__") or "").with_name(f"{root.__name__}.pyi")
            if vars(root).get("__file__")
            else None
        )
        for stub in [*(each for folder in folders for each in sorted(folder.rglob("*.pyi"))), beside]:
            if stub and stub.is_file():
                read_stub(stub.read_text(encoding="utf-8-sig", errors="replace"))
    if not hasattr(ast, "unparse"):
        if calls_from:
            raise Refusal(CANNOT_TEST, "--calls-from needs Python 3.9 or newer")
        return
    try:
        if calls_from:
            read_files(Path(calls_from), catalogue.roots)
    except (OSError, SyntaxError, ValueError, RecursionError) as error:
        raise Refusal(
            WRONG_INPUT, f"--calls-from: cannot read {calls_from}: {describe_error(error)}"
        ) from None
    read_docstrings(catalogue)


def read_docstrings(catalogue: Catalogue) -> None:
    """Those of the audited names, and those of the package's other functions that show a constructor."""
    documented = {**catalogue.functions, **catalogue.types}
    paths = {path.rpartition(".")[2]: path for path in documented}
    constructors = {path.rpartition(".")[2]: kind for path, kind in catalogue.types.items()}
    others = [
        item
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] in catalogue.roots and type(module) is types.ModuleType
        for item in vars(module).values()
        if type(item) is types.FunctionType and any(f"{each}(" in str(item.__doc__) for each in constructors)
    ]
    for item in [*catalogue.roots.values(), *documented.values(), *others]:
        text = getattr(item, "__doc__", None)
        if isinstance(text, str):
            read_docstring(text, catalogue.roots, paths)
    parameters = {name: signatures(kind, name)[0] for name, kind in constructors.items()}
    share_examples({name: each[0].name for name, each in parameters.items() if each and each[0].required})


def plan_type(writer: Writer, finder: Finder, name: str, recipes: list[Recipe]) -> dict[str, Any]:
    lives = [life for recipe in recipes for life in during_life(recipe)]
    return {
        "name": name,
        "made_by": recipes[0].source,
        "control": writer.script("No lifecycle.", "".join(map(control, recipes))),
        "script": whole_life(writer, recipes),
        "during_life": list(plan_lifecycles(writer, name, lives)),
        "at_exit": list(plan_lifecycles(writer, name, list(map(at_exit, recipes)))),
        "sharing": plan_sharing(writer, name, finder.of_type(name)),
    }


def plan_group(writer: Writer, finder: Finder, recipes: dict[str, list[Recipe]]) -> dict[str, Any]:
    return {
        "script": whole_life(writer, [recipe for own in recipes.values() for recipe in own]),
        "types": [plan_type(writer, finder, name, own) for name, own in recipes.items()],
    }


def folders_to_import_from(names: list[str], factory: str) -> list[str]:
    """The scripts run in another folder, so they add these to sys.path in order to find the modules."""
    here, roots = os.getcwd(), {name.partition(".")[0] for name in names}
    folders = [here] if any(importlib.machinery.PathFinder.find_spec(root, [here]) for root in roots) else []
    folders += [os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(":") if entry]
    return list(dict.fromkeys(folders + ([os.path.dirname(factory)] if factory else [])))


def note_on_methods(cut_short: list[str]) -> str:
    if not cut_short:
        return ""
    names = ", ".join(cut_short[:MOST_NAMED])
    more = f" and {len(cut_short) - MOST_NAMED} more" if len(cut_short) > MOST_NAMED else ""
    return (
        f"The search for methods to call, which has {OPERATION_SECONDS} s, was cut short. "
        f"It may have missed some for {names}{more}."
    )


def survey(scratch: str, factory_path: str, calls_from: str, names: list[str]) -> dict[str, Any]:
    folders = folders_to_import_from(names, factory_path)
    sys.path[:0] = folders
    os.chdir(scratch)
    import_modules(names, scratch)
    catalogue = Catalogue(names)
    read_hints(catalogue, calls_from)
    namespace = {**catalogue.roots, "io": io, "__name__": "__main__"}
    factory = Factory(factory_path, namespace)
    search = Search(
        catalogue, namespace, Prober(scratch, partial(factory.load_and_confine, os.path.dirname(scratch)))
    )
    if factory_path:
        factory.supply(search, scratch)
    search.run()
    was_cut_short = Clock.now() > search.deadline
    writer = Writer(catalogue.modules, len(names), folders, factory_path)
    finder = Finder(search, OPERATION_SECONDS, len(search.found) + len(names))
    finder.learn_products()
    groups = [search.found[start : start + GROUP_SIZE] for start in range(0, len(search.found), GROUP_SIZE)]
    planned = [
        plan_group(writer, finder, {name: search.subjects[name].recipes for name in group})
        for group in groups
    ]
    modules = list(plan_modules(writer, finder, names))
    if not search.subjects and not modules:
        raise Refusal(
            CANNOT_TEST, f"found no native type, and no native function to call, in {', '.join(names)}"
        )
    notes = [
        f"The search for instances was cut short after {SEARCH_SECONDS} s; name fewer modules."
        * was_cut_short,
        note_on_methods(finder.cut_short),
        what_is_missing(),
    ]
    return {
        "note": " ".join(filter(None, notes)) or None,
        "groups": planned,
        "modules": modules,
        "others": [
            {"name": name, "obstacle": subject.obstacle or "no call gave an instance"}
            for name, subject in search.subjects.items()
            if not subject.recipes
        ],
    }


def main(plan_path: str, scratch: str, factory_path: str, calls_from: str, *names: str) -> None:
    warnings.simplefilter("ignore")
    errors, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    for stream in 1, 2:
        os.dup2(nowhere, stream)
    try:
        plan = survey(scratch, factory_path, calls_from, list(dict.fromkeys(names)))
    except Refusal as refusal:
        plan = {"refusal": refusal.args}
    finally:
        os.dup2(errors, 2)
    with open(plan_path, "w", encoding="utf-8", errors="replace") as file:
        json.dump(plan, file, ensure_ascii=False)
    os._exit(0)  # how the module ends is for the campaigns to see
