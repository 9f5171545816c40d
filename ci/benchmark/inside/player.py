"""Plays a scenario under plain Python, by the contract in docs/scenarios.md."""

from __future__ import annotations

import ctypes
import json
import os
import sys
import threading
from types import SimpleNamespace

import subject

HOST = os.path.join(subject.SOURCE, "../../build/lib/gilstress/libgilstress-host.so")


class Scenario:
    def __init__(self) -> None:
        with open(os.path.join(subject.SOURCE, "scenario.json")) as file:
            manifest = json.load(file)
        settings = next({**manifest, **own} for own in manifest["variants"] if own["name"] == subject.ENTRY)
        os.environ.update(settings.get("environment", {}))
        self.state = SimpleNamespace(
            variant=subject.ENTRY,
            params=settings.get("params", {}),
            folder=subject.SOURCE,
            build_dir=subject.FOLDER,
            device=(0, 0),
            threads=settings.get("threads", 0),
            native_threads=settings.get("native_threads", 0),
        )
        # The host's library only starts pthreads that enter Python. It needs no runtime.
        self.start_native = ctypes.PyDLL(HOST).gilstress_host_start
        self.start_native.argtypes = [ctypes.py_object, ctypes.c_int]
        self.start_native.restype = ctypes.c_void_p
        self.join_native = ctypes.CDLL(HOST).gilstress_host_join
        self.join_native.argtypes, self.join_native.restype = [ctypes.c_void_p], None
        sys.path.insert(1, subject.SOURCE)
        sys.dont_write_bytecode = True  # a scenario's folder is not ours to write in
        self.driver = __import__(settings.get("driver", "driver.py")[: -len(".py")])
        self.step("setup")
        self.used_up = False

    def step(self, name: str, *arguments: int) -> None:
        if hasattr(self.driver, name):
            getattr(self.driver, name)(self.state, *arguments)

    def renew(self) -> None:
        if self.used_up:
            self.step("setup")

    def check(self) -> None:
        """A driver's check may take down what its set-up made."""
        self.step("check")
        self.used_up = hasattr(self.driver, "check")

    def work(self, worker: int) -> None:
        try:
            self.step("run", worker)
        except Exception as error:
            subject.fail(error)

    def main(self) -> None:
        self.renew()
        state, work = self.state, self.work
        threads = [threading.Thread(target=work, args=(n,)) for n in range(state.threads)]
        for thread in threads:
            thread.start()
        handles = [self.start_native(work, state.threads + n) for n in range(state.native_threads)]
        self.step("main")
        for thread in threads:
            thread.join()
        for handle in handles:
            self.join_native(handle)
        self.check()
