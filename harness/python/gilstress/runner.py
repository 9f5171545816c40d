"""Runs a program as python would, with a snapshot in it, and ends the process as the run's plan says.

Whatever is imported here is in sys.modules before the program starts, so this imports next to nothing.
"""

from __future__ import annotations

import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, NoReturn

WRONG_INPUT = 2
CANNOT_TEST = 125

# Each mode is a function that takes the arguments, prepares, and returns the program to run.
MODES = {
    "script": "script.prepare",
    "module": "script.prepare_module",
    "scenario": "scenario.prepare",
    "imports": "imports.prepare",
    "audit": "audit.prepare_survey",
    "audit-plain": "audit.prepare_plain",
    "devices": "opencl.prepare_listing",
    "nothing": "runner.prepare_nothing",
}


def engine() -> Any:
    """The runtime's module, which appears at the first scheduling point of a started interpreter."""
    for _ in range(10):
        if "_gilstress" in sys.modules:
            return sys.modules["_gilstress"]
        os.sched_yield()
    sys.exit("this interpreter is not running under gilstress")


def refuse(status: int, message: str) -> NoReturn:
    engine().refuse(status, message.encode(errors="replace").decode())
    raise AssertionError("refuse() does not return")


def prepare_nothing(arguments: list[str]) -> Callable[[], None]:
    return engine().snapshot


def flush() -> None:
    for stream in sys.stdout, sys.stderr:
        try:
            stream.flush()
        except (AttributeError, OSError, ValueError):
            pass


def fail(error: BaseException) -> None:
    """Print an uncaught exception as python would, and fail the run with it. The program may then unwind."""
    package = os.path.dirname(__file__)
    while error.__traceback__ and error.__traceback__.tb_frame.f_code.co_filename.startswith(package):
        error.__traceback__ = error.__traceback__.tb_next
    sys.excepthook(type(error), error, error.__traceback__)
    flush()
    engine().fail(error)


def end(status: object) -> NoReturn:
    """Leave through Py_Finalize, or, much more quickly, through only the program's own last steps."""
    threading = sys.modules.get("threading")
    daemons = threading and any(thread.daemon for thread in threading.enumerate())
    if engine().finalizes(daemons) or not (status is None or isinstance(status, int)):
        sys.exit(status)  # type: ignore[arg-type]
    if threading:
        threading._shutdown()
    atexit._run_exitfuncs()
    flush()
    engine().exit_now(status or 0)
    raise AssertionError("exit_now() does not return")


def report_thread_exceptions_on_3_7() -> None:
    """Python 3.7 has no threading.excepthook, but formats each such exception with one function."""
    threading: Any = __import__("threading")

    def report() -> str:
        fail(sys.exc_info()[1])  # type: ignore[arg-type]
        return ""

    threading._format_exc = report


def main(dont_write_bytecode: bool) -> None:
    engine()
    module, _, function = MODES[sys.argv[1]].partition(".")
    prepare = getattr(__import__("gilstress." + module, fromlist=[function]), function)
    if sys.version_info < (3, 8):
        report_thread_exceptions_on_3_7()
    sys.dont_write_bytecode = dont_write_bytecode
    # launch.py put its folder first, and so did python unless it was told not to.
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(sys.path[0])]
    status: object = None
    try:
        prepare(sys.argv[2:])()
    except SystemExit as leaving:
        status = leaving.code
    except BaseException as error:
        if engine().is_child():
            raise
        fail(error)
        status = 1
    end(status)
