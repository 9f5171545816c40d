"""Scripts, notebooks and modules, run as under plain python. Set-up is their leading imports."""

from __future__ import annotations

import _ast
import builtins
import os
import sys

from . import snapshot
from .runner import CANNOT_TEST, WRONG_INPUT, engine, refuse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Callable

MARKER = b"# gilstress: snapshot"
# A statement that uses one of these may stand between imports: it configures them, and starts no thread.
IMPORT_SETTINGS = {
    ("sys", "path"),
    ("os", "environ"),
    ("warnings", "filterwarnings"),
    ("warnings", "simplefilter"),
}


def become_main(argv: list[str], first_path: str, **names: object) -> dict[str, Any]:
    namespace = vars(sys.modules["__main__"])
    kept = {name: namespace[name] for name in ("__annotations__",) if name in namespace}
    namespace.clear()
    namespace.update(__name__="__main__", __doc__=None, __package__=None, __loader__=None, __spec__=None)
    namespace.update(kept, __builtins__=builtins, **names)
    sys.argv[:] = argv
    if not getattr(sys.flags, "safe_path", False):
        sys.path.insert(0, first_path)
    return namespace


def set_up(step: Callable[[], object]) -> None:
    """A missing module in set-up says nothing about the program, so it is no failure."""
    try:
        step()
    except ImportError as error:
        refuse(CANNOT_TEST, f"{type(error).__name__} in set-up on {sys.executable}: {error}")


def snapshot_here_or_at_first_thread() -> None:
    if not engine().defer(snapshot):
        snapshot()


def preload(names: str) -> None:
    for name in filter(None, names.split(",")):
        set_up(lambda: __import__(name))  # noqa: B023


def is_import_setting(node: Any) -> bool:
    attribute = None
    while isinstance(node, (_ast.Call, _ast.Attribute, _ast.Subscript)):
        attribute = node.attr if isinstance(node, _ast.Attribute) else attribute
        node = node.func if isinstance(node, _ast.Call) else node.value
    return (getattr(node, "id", None), attribute) in IMPORT_SETTINGS


def is_constant(node: Any) -> bool:
    return type(node).__name__ in ("Constant", "Str", "Num", "NameConstant")


def is_import(node: Any) -> bool:
    if isinstance(node, _ast.Try):
        return is_import(node.body[0]) and all(
            map(belongs_with_imports, node.body + node.orelse + node.finalbody)
        )
    return isinstance(node, (_ast.Import, _ast.ImportFrom))


def belongs_with_imports(node: Any) -> bool:
    if isinstance(node, _ast.Expr):
        return is_constant(node.value) or is_import_setting(node.value)
    if isinstance(node, _ast.Assign):
        return is_constant(node.value) or is_import_setting(node.targets[0])
    return is_import(node)


def count_leading_imports(statements: list[Any]) -> int:
    count = 0
    for index, statement in enumerate(statements):
        if not belongs_with_imports(statement):
            break
        count = index + 1 if is_import(statement) else count
    return count


def spans(statement: Any, line: int) -> bool:
    return bool(statement.lineno < line <= getattr(statement, "end_lineno", 0))


def count_before_marker(statements: list[Any], source: bytes) -> int | None:
    for number, line in enumerate(source.splitlines(), 1):
        if line.rstrip() == MARKER and not any(spans(statement, number) for statement in statements):
            return sum(statement.lineno < number for statement in statements)
    return None


def compile_or_refuse(source: Any, name: str, flags: int) -> Any:
    try:
        return compile(source, name, "exec", flags, dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        refuse(WRONG_INPUT, f"{type(error).__name__} in {name}: {error}")


def future_flags(code: CodeType) -> int:
    """The `from __future__` features that the code was compiled with."""
    features = __import__("__future__")
    every_flag: int = sum(getattr(features, name).compiler_flag for name in features.all_feature_names)
    return code.co_flags & every_flag


def split(
    source: bytes, name: str, automatic: bool, inherited: int
) -> tuple[CodeType, CodeType, Callable[[], None] | None]:
    """The code before and after the snapshot point, and what takes the snapshot; None if no code follows.

    `inherited` has the flags of the `from __future__` imports in a notebook's earlier cells.
    """
    futures = future_flags(compile_or_refuse(source, name, inherited))
    tree = compile_or_refuse(source, name, _ast.PyCF_ONLY_AST | inherited)
    statements = tree.body
    marked = count_before_marker(statements, source) if automatic else None
    count = count_leading_imports(statements) if marked is None else marked
    tree.body = statements[:count]
    head = compile_or_refuse(tree, name, inherited)
    # A leading string must not be taken for the docstring.
    tree.body = [_ast.Pass(lineno=1, col_offset=0)] * bool(count) + statements[count:]
    tail = compile_or_refuse(tree, name, futures)
    if marked is not None:
        return head, tail, snapshot
    return head, tail, snapshot_here_or_at_first_thread if count < len(statements) else None


def prepare(arguments: list[str]) -> Callable[[], None]:
    choice, preloads, path = arguments[:3]
    name = os.path.abspath(path) if sys.version_info >= (3, 9) else path
    folder = os.path.dirname(os.path.realpath(path))
    if path.lower().endswith(".ipynb"):
        from .notebook import display, read_cells

        vars(builtins).setdefault("display", display)
        sources = read_cells(path)
        namespace = become_main(arguments[2:], folder)
    else:
        with open(path, "rb") as file:
            sources = [(name, file.read())]
        loader = sys.modules["_frozen_importlib_external"].SourceFileLoader("__main__", name)
        namespace = become_main(arguments[2:], folder, __file__=name, __cached__=None, __loader__=loader)
    if is_harness(sources[0][1] if sources else b"", name):
        choice = "manual" if choice == "auto" else choice
        set_up(__import__("gilstress.harness").harness.adopt_atheris)
    parts = []
    futures = 0
    for label, source in sources:
        parts.append(split(source, label, choice == "auto", futures))
        futures = future_flags(parts[-1][1])
    del sources, source

    def run() -> None:
        if choice == "none":
            snapshot()
        preload(preloads)
        setting_up = True
        for head, tail, take_snapshot in parts:
            if setting_up:
                set_up(lambda: exec(head, namespace))  # noqa: B023
            else:
                exec(head, namespace)
            if setting_up and (take_snapshot or head is parts[-1][0]):
                setting_up = False
                confine_if_audited(namespace)
                if choice == "auto":
                    (take_snapshot or snapshot)()
            exec(tail, namespace)

    return run


def prepare_module(arguments: list[str]) -> Callable[[], None]:
    choice, preloads, module = arguments[:3]
    runpy: Any = __import__("runpy")
    become_main(["-m"] + arguments[3:], os.getcwd())

    def run() -> None:
        if choice == "none":
            snapshot()
        preload(preloads)
        try:
            runpy._get_module_details(module)
        except SyntaxError as error:
            refuse(WRONG_INPUT, f"SyntaxError in {module}: {error}")
        except ImportError as error:
            refuse(CANNOT_TEST, f"cannot run {module} on {sys.executable}: {error}")
        if choice == "auto":
            snapshot_here_or_at_first_thread()
        runpy._run_module_as_main(module)

    return run


def is_harness(source: bytes, name: str) -> bool:
    """Whether the script is written for Atheris."""
    return (
        b"atheris" in source
        and b"Fuzz(" in source
        and "atheris" in compile_or_refuse(source, name, 0).co_names
    )


def confine_if_audited(namespace: dict[str, Any]) -> None:
    """Imports are not confined, and a factory's functions may start programs, such as a compiler."""
    folder = os.environ.pop("GILSTRESS_AUDIT_FOLDER", None)
    if folder:
        __import__("gilstress.audit").audit.confine_run(folder, may_start_programs="factory" in namespace)
