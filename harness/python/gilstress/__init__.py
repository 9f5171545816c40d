"""For Python code that runs under gilstress. Elsewhere these functions do nothing.

A pytest under gilstress finds this module imported already, hence PYTEST_DONT_REWRITE.
"""

import sys


def active() -> bool:
    """Whether gilstress is running this process."""
    return "_gilstress" in sys.modules


def snapshot() -> None:
    """End set-up: each run starts from here. For use with --manual-snapshot; only the first call counts."""
    if not active():
        return
    sys.modules["_gilstress"].snapshot()
    # A run is a new process, and its main thread has a new kernel id.
    threading = sys.modules.get("threading")
    if threading and hasattr(threading, "get_native_id"):
        threading.main_thread()._native_id = threading.get_native_id()


def fuzz_operations() -> "list[bytes]":
    """What the fuzzer has chosen for the program to do in this run, at seven bytes an operation.

    The list is empty in set-up, and in a run that is neither a fuzzer's nor the replay of one.
    """
    rules = sys.modules["_gilstress"].fuzz_operations() if active() else b""
    return [rules[start + 1 : start + 8] for start in range(0, len(rules), 8)]
