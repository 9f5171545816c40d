"""Plays one variant of a scenario. docs/scenarios.md says what a driver may expect."""

from __future__ import annotations

import ctypes
import importlib.util
import json
import os
import sys
import threading
import types

from . import opencl, snapshot
from .runner import CANNOT_TEST, WRONG_INPUT, fail, refuse
from .script import set_up

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable


class NativeThreads:
    """The host's threads. One is started with the GIL held, and joined without it."""

    def __init__(self) -> None:
        library = os.path.join(
            os.path.dirname(os.path.dirname(os.path.dirname(__file__))), "libgilstress-host.so"
        )
        self.start = ctypes.PyDLL(library).gilstress_host_start
        self.start.argtypes, self.start.restype = [ctypes.py_object, ctypes.c_int], ctypes.c_void_p
        self.join = ctypes.CDLL(library).gilstress_host_join
        self.join.argtypes, self.join.restype = [ctypes.c_void_p], None


def load_driver(path: str) -> types.ModuleType:
    spec = importlib.util.spec_from_file_location("driver", path)
    if not spec or not spec.loader:
        refuse(WRONG_INPUT, f"the driver {path} is not a Python file")
    loader = spec.loader
    driver = sys.modules["driver"] = importlib.util.module_from_spec(spec)
    try:
        set_up(lambda: loader.exec_module(driver))
    except SyntaxError as error:
        refuse(WRONG_INPUT, f"SyntaxError in {path}: {error}")
    return driver


def step(driver: types.ModuleType, name: str) -> Callable[..., object]:
    return getattr(driver, name, lambda *arguments: None)


def play(driver: types.ModuleType, scenario: Any, native: NativeThreads) -> None:
    run = step(driver, "run")

    def job(worker: int) -> None:
        try:
            run(scenario, worker)
        except Exception as error:
            fail(error)

    threads = [threading.Thread(target=job, args=(n,), name=f"worker-{n}") for n in range(scenario.threads)]
    for thread in threads:
        thread.start()
    handles = [native.start(job, scenario.threads + n) for n in range(scenario.native_threads)]
    if not all(handles):
        refuse(CANNOT_TEST, f"cannot start {scenario.native_threads} native threads")
    step(driver, "main")(scenario)
    for thread in threads:
        thread.join()
    for handle in handles:
        native.join(handle)
    step(driver, "check")(scenario)


def prepare(arguments: list[str]) -> Callable[[], None]:
    settings = json.loads(arguments[0])
    platform, device = map(int, settings["device"].split(":"))
    scenario = types.SimpleNamespace(
        variant=settings["name"],
        params=settings.get("params", {}),
        folder=settings["folder"],
        build_dir=settings["build_dir"],
        device=(platform, device),
        threads=settings.get("threads", 0),
        native_threads=settings.get("native_threads", 0),
    )
    if settings.get("opencl"):
        opencl.require_device(platform, device)
    sys.dont_write_bytecode = True  # the scenario's folder is not ours to write in
    sys.path[:0] = scenario.build_dir, scenario.folder
    sys.argv[:] = [os.path.join(scenario.folder, settings["driver"])]
    driver = load_driver(sys.argv[0])
    native = NativeThreads()
    set_up(lambda: step(driver, "setup")(scenario))
    snapshot()
    return lambda: play(driver, scenario, native)
