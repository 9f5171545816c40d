"""Each thread loads a plugin and uses it. The faults come later, in exit()."""

import ctypes
import os
from types import SimpleNamespace

PLUGINS = ["libfirst.so", "libsecond.so"]


def setup(scenario: SimpleNamespace) -> None:
    loader = scenario.loader = ctypes.CDLL(os.path.join(scenario.build_dir, "libloader.so"))
    loader.loader_load.argtypes = [ctypes.c_char_p]
    loader.loader_load.restype = ctypes.c_bool
    loader.loader_apply.argtypes = [ctypes.c_char_p, ctypes.c_long]
    loader.loader_apply.restype = ctypes.c_long


def run(scenario: SimpleNamespace, worker: int) -> None:
    path = os.path.join(scenario.build_dir, PLUGINS[worker % len(PLUGINS)])
    if not scenario.loader.loader_load(os.fsencode(path)):
        raise OSError(f"cannot load {path} as a plugin")
    assert scenario.loader.loader_apply(os.fsencode(path), 21) == 42
