"""For Python code that runs under gilstress. Elsewhere these functions do nothing."""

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
