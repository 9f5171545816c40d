"""Tells from a test's plain run whether it has anything to search.

This runs around every test of a suite, so it reads only a few counters and the collector's youngest objects.
The functions are bound at import, since a test's patches are still in place when its body has ended.
"""

from __future__ import annotations

import contextlib
import os
import sys
import sysconfig
import weakref
from gc import get_objects, get_stats
from os import listdir
from resource import RUSAGE_CHILDREN, getrusage
from threading import active_count, get_native_id
from time import clock_gettime_ns, process_time_ns, sleep, thread_time_ns
from types import CodeType, FunctionType, ModuleType
from typing import Any

import _pytest

from .threads import names_in

THREADS = "threads"
OLDER_THREADS = "older threads"  # A pool may have worked for the test, or a poller may only have woken up.
ANY_THREADS = {THREADS, OLDER_THREADS}
PROCESSES, FINALIZERS, DESTRUCTORS = "processes", "finalizers", "native destructors"

LEAST_THREAD_TIME = 2000  # nanoseconds; to start a thread takes longer, and the clocks' error is smaller
TIMER_LOOKS, TIMER_PAUSE = 200, 0.0001  # the pause is in seconds
FINALIZER_NAMES = {"__del__", "finalize"}
MOST_TYPES = 4096  # whose sign is remembered; a suite may make new ones without end
# There the collector has no young generation, and listing all objects would take longer than a test.
FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
PYTEST = os.path.dirname(_pytest.__file__) + os.sep


def is_own(file: object) -> bool:
    """Whether the file is the project's or a package's, and not Python's or pytest's."""
    if not isinstance(file, str) or file.startswith((PYTEST, "<frozen")):
        return False
    return "-packages" in file or not file.startswith(STANDARD_LIBRARY)


def is_own_function(function: object) -> bool:
    return type(function) is FunctionType and is_own(function.__code__.co_filename)


def sign_of_type(kind: type) -> str | None:
    for base in type.__getattribute__(kind, "__mro__"):
        members = type.__getattribute__(base, "__dict__")
        if is_own_function(members.get("__del__")):
            return FINALIZERS
        module = members.get("__module__")
        module = sys.modules.get(module) if type(module) is str else None
        file = vars(module).get("__file__") if type(module) is ModuleType else None
        if is_own(file) and str(file).endswith(".so"):
            return DESTRUCTORS
    return None


def times_of(tids: list[int]) -> dict[int, int]:
    """The processor time of those threads that are still there, native ones too."""
    times = {}
    for tid in tids:
        with contextlib.suppress(OSError):
            times[tid] = clock_gettime_ns(~tid << 3 | 6)  # the clock that pthread_getcpuclockid() would give
    return times


def other_threads() -> list[int]:
    with contextlib.suppress(OSError):  # A test may have used up the descriptors.
        return [tid for tid in map(int, listdir("/proc/self/task")) if tid != get_native_id()]
    return []


class Signs:
    def __init__(self, background: list[int]) -> None:
        self.background = background  # the kernel ids of threads that are xdist's
        self.types: dict[int, tuple[weakref.ref[type], str | None]] = {}
        self.seen: set[int] = set()  # young objects that earlier tests have left
        self.before_hooks: list[int] = []
        self.timers: set[int] = set()  # threads that plugins have started for this test, as faulthandler does

    def before_plugins(self) -> None:
        """Waits for the last test's timers to end, since an ending thread looks like one of the test's."""
        for _ in range(TIMER_LOOKS):
            self.before_hooks = other_threads()
            if self.timers.isdisjoint(self.before_hooks):
                break
            sleep(TIMER_PAUSE)

    def begin(self) -> None:
        self.began = process_time_ns()
        self.children = getrusage(RUSAGE_CHILDREN)
        self.collections = get_stats()[0]["collections"]
        self.python_threads = active_count()
        self.older = other_threads()
        self.timers = set(self.older).difference(self.before_hooks)
        # What the process has used beyond the threads that it has now was used by threads that have ended, or
        # later by new ones. The order of the readings makes this an upper bound, and that in found() a lower.
        self.times = times_of(self.older)
        known = sum(self.times.values()) + thread_time_ns()
        self.rest = process_time_ns() - known

    def leaves_threads(self) -> bool:
        return active_count() > self.python_threads

    def seconds(self) -> float:
        """Processor time since begin(). Sleeping costs a run nothing, since its clock is virtual."""
        children = sum(getrusage(RUSAGE_CHILDREN)[:2]) - sum(self.children[:2])
        return float((process_time_ns() - self.began) / 1e9 + children)

    def found(self, function: Any) -> list[str]:
        signs = set()
        total, times = process_time_ns(), times_of(self.older)
        if total - sum(times.values()) - thread_time_ns() - self.rest > LEAST_THREAD_TIME:
            signs.add(THREADS)
        elif any(
            times[tid] != self.times.get(tid) for tid in times.keys() - {*self.background, *self.timers}
        ):
            signs.add(OLDER_THREADS)
        if getrusage(RUSAGE_CHILDREN).ru_minflt != self.children.ru_minflt:
            signs.add(PROCESSES)
        code = getattr(function, "__code__", None)
        if isinstance(code, CodeType) and names_in(code) & FINALIZER_NAMES:
            signs.add(FINALIZERS)
        # Holding the objects of threads that still run could change what those do.
        if not FREE_THREADED and not signs & ANY_THREADS:
            signs.update(self.of_young_objects())
        return sorted(signs)

    def of_young_objects(self) -> set[str]:
        """An object that outlives the body may be left to the collector, which can run at any moment."""
        young = get_objects(0)
        if get_stats()[0]["collections"] != self.collections and sys.version_info < (3, 14):
            young += get_objects(1)
        if len(self.types) > MOST_TYPES:
            self.types.clear()
        kinds = list(map(type, young))
        signs = {key: self.sign_of(kind) for key, kind in dict(zip(map(id, kinds), kinds)).items()}
        if not any(signs.values()):
            return set()
        marked = {id(each): signs[id(kind)] for each, kind in zip(young, kinds) if signs[id(kind)]}
        earlier, self.seen = self.seen, set(marked)
        return {sign for key, sign in marked.items() if sign and key not in earlier}

    def sign_of(self, kind: type) -> str | None:
        known = self.types.get(id(kind))
        if not known or known[0]() is not kind:
            known = self.types[id(kind)] = weakref.ref(kind), sign_of_type(kind)
        return known[1]
