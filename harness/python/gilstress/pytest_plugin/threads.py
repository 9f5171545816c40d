"""threads=N: one body on several threads, with the conventions of pytest-run-parallel."""

from __future__ import annotations

import contextlib
import functools
import inspect
import threading
from types import CodeType
from typing import Any, Callable, Iterator

import pytest

# Each changes or records something that belongs to the whole process.
UNSAFE_FIXTURES = {
    *("capsys", "capsysbinary", "capteesys", "capfd", "capfdbinary", "caplog"),
    *("monkeypatch", "recwarn", "mocker", "subtests", "benchmark", "pytester"),
}
UNSAFE_NAMES = {
    *("warns", "deprecated_call", "catch_warnings", "assert_warns", "suppress_warnings"),
    *("assertWarns", "assertWarnsRegex", "assertLogs", "assertNoLogs", "subTest"),
    *("redirect_stdout", "redirect_stderr", "MonkeyPatch", "chdir"),
}
CALL_DEPTH = 2  # levels of helper functions that are searched for unsafe names


def names_in(code: CodeType) -> set[str]:
    inner = (names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def unsafe_call(function: Any, depth: int) -> str | None:
    """Looks for unsafe names in the function, and in the functions of its own module that it names."""
    if hasattr(function, "patchings"):
        return "mock.patch"
    function = inspect.unwrap(getattr(function, "__func__", function))
    if not inspect.isfunction(function):
        return None
    names = names_in(function.__code__)
    for name in sorted(names):
        value = function.__globals__.get(name)
        is_function = inspect.isfunction(value)
        if name in UNSAFE_NAMES or (is_function and getattr(value, "__thread_safe__", True) is False):
            return name
        if name == "patch" and ("mock" in names or (is_function and value.__module__.endswith("mock"))):
            return "mock.patch"
        is_helper = is_function and depth and value.__module__ == function.__module__
        found = unsafe_call(value, depth - 1) if is_helper else None
        if found:
            return found
    return None


def why_unsafe(item: Any) -> str | None:
    try:
        listed = set(item.config.getini("thread_unsafe_fixtures"))
    except ValueError:  # pytest-run-parallel defines it
        listed = set()
    fixtures = UNSAFE_FIXTURES.intersection(item._fixtureinfo.argnames) | listed.intersection(
        item.fixturenames
    )
    if item.get_closest_marker("thread_unsafe"):
        return "it is marked thread_unsafe"
    if fixtures:
        return f"it uses {min(fixtures)}"
    if inspect.iscoroutinefunction(item.function):
        return "it is a coroutine"
    if getattr(item.function, "is_hypothesis_test", False):
        return "it uses Hypothesis"
    call = unsafe_call(item.function, CALL_DEPTH)
    return call and f"it uses {call}"


def allowed_threads(item: pytest.Item, wanted: int) -> tuple[int, str | None]:
    """How many threads the body gets, and the reason if that is one only because more are unsafe."""
    for name in ("parallel_threads", "parallel_threads_limit"):
        marker = item.get_closest_marker(name)
        if marker and marker.args and isinstance(marker.args[0], int):
            wanted = max(1, min(wanted, marker.args[0]))
    reason = why_unsafe(item) if wanted > 1 else None
    return 1 if reason else wanted, reason


def add_fixtures(config: pytest.Config, count: int) -> None:
    """Adds pytest-run-parallel's fixtures, unless that plugin is installed and starts the threads itself."""

    class Fixtures:
        @pytest.fixture
        def thread_index(self) -> int:
            return 0

        @pytest.fixture
        def num_parallel_threads(self) -> int:
            return int(config.option.gilstress_threads)

    config.option.gilstress_threads = count
    plugins = config.pluginmanager
    if not plugins.has_plugin("gilstress-threads") and (count > 1 or not plugins.has_plugin("run-parallel")):
        plugins.register(Fixtures(), "gilstress-threads")


def own_fixtures(fixtures: dict[str, Any], index: int, count: int) -> dict[str, Any]:
    own: dict[str, Any] = {"thread_index": index, "num_parallel_threads": count}
    for name in {"tmp_path", "tmpdir"} & fixtures.keys():
        own[name] = fixtures[name] / f"thread-{index}"
        if not own[name].exists():
            own[name].mkdir()
    return {name: own.get(name, value) for name, value in fixtures.items()}


@contextlib.contextmanager
def spread(
    item: Any, count: int, on_error: Callable[[BaseException], None] = lambda error: None
) -> Iterator[None]:
    """Within this, the item's function runs on `count` threads at once, and raises their first error."""
    body = item.obj

    @functools.wraps(body)
    def on_threads(*arguments: Any, **fixtures: Any) -> None:
        __tracebackhide__ = True
        barrier = threading.Barrier(count)
        errors: list[BaseException] = []

        def work(own: dict[str, Any]) -> None:
            barrier.wait()
            try:
                body(*arguments, **own)
            except BaseException as error:
                errors.append(error)
                on_error(error)

        workers = [
            threading.Thread(target=work, name=f"test-{index}", args=(own_fixtures(fixtures, index, count),))
            for index in range(count)
        ]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        if errors:
            raise errors[0]

    item.obj = on_threads if count > 1 else body
    try:
        yield
    finally:
        item.obj = body
