"""record_unittest.py RECORD MODULE CHOICE: runs a module of CPython's tests, and writes down each outcome.

CHOICE is a JSON file with patterns for the tests to run ("only") and to leave out ("without"), and with the
tests that are "done". The program passes whatever the tests do, so gilstress keeps to its default setting.
"""

from __future__ import annotations

import fnmatch
import importlib
import ipaddress
import json
import os
import sys
import tempfile
import threading
import traceback
import unittest
from typing import Any, Iterator

# gilstress: snapshot

# For each audit event that names a host, the position of the argument that does.
HOST_ARGUMENT = {
    "socket.connect": 1,
    "socket.sendto": 1,
    "socket.sendmsg": 1,
    "socket.getaddrinfo": 0,
    "socket.gethostbyname": 0,
    "socket.gethostbyaddr": 0,
    "socket.getnameinfo": 0,
}


def is_this_machine(host: object) -> bool:
    if not isinstance(host, str) or host in ("", "localhost"):
        return True
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    return address.is_loopback or address.is_unspecified


def stay_on_loopback(event: str, arguments: tuple[Any, ...]) -> None:
    """Skips a test that not_run.txt does not know yet, at the moment when it names another host."""
    if event not in HOST_ARGUMENT:
        return
    address = arguments[HOST_ARGUMENT[event]]
    is_path = HOST_ARGUMENT[event] == 1 and not isinstance(address, tuple)
    if not is_path and not is_this_machine(address[0] if isinstance(address, tuple) and address else address):
        raise unittest.SkipTest("it names a host other than this machine")


def print_exception(details: Any) -> None:
    traceback.print_exception(details.exc_type, details.exc_value, details.exc_traceback)


def note(*fields: str) -> None:
    """Opens the record for each line, since tests close and count descriptors."""
    with open(RECORD, "a", encoding="utf-8") as file:
        file.write(json.dumps(fields) + "\n")


class Recorder(unittest.TestResult):
    def startTest(self, test: unittest.TestCase) -> None:
        super().startTest(test)
        self.outcome = ("passed", "")
        note(test.id(), "stopped", "")  # It stands unless the test comes to an end.

    def stopTest(self, test: unittest.TestCase) -> None:
        super().stopTest(test)
        note(test.id(), *self.outcome)

    def conclude(self, test: object, outcome: str, details: str) -> None:
        if not isinstance(test, unittest.TestCase):  # It is the set-up of a class or a module.
            note(str(test), outcome, details)
        elif getattr(self, "outcome", ("",))[0] != "failed":
            self.outcome = (outcome, details)

    def addError(self, test: unittest.TestCase, err: Any) -> None:
        super().addError(test, err)
        self.conclude(test, "failed", self.errors.pop()[1])

    addFailure = addError

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase, err: Any) -> None:
        if err:
            self.addError(test, err)

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        self.conclude(test, "skipped", reason)


def flatten(suite: Any) -> Iterator[unittest.TestCase]:
    if isinstance(suite, unittest.TestCase):
        yield suite
    else:
        for part in suite:
            yield from flatten(part)


def chosen_tests(module: str, choice: dict[str, list[str]]) -> unittest.TestSuite:
    done = set(choice["done"])

    def matches(name: str, key: str) -> bool:
        return any(fnmatch.fnmatchcase(name, pattern) for pattern in choice[key])

    tests = flatten(unittest.defaultTestLoader.loadTestsFromName(module))
    return unittest.TestSuite(
        test
        for test in tests
        if test.id() not in done and matches(test.id(), "only") and not matches(test.id(), "without")
    )


def main(module: str, choice_file: str) -> None:
    try:
        open(RECORD, "x").close()
    except FileExistsError:
        return  # Only the first run counts, whatever gilstress goes on to repeat.
    with open(choice_file, encoding="utf-8") as file:
        choice = json.load(file)
    os.chdir(tempfile.mkdtemp())
    # Some tests let a thread raise on purpose, which gilstress would report as the failure that it is.
    threading.excepthook = sys.unraisablehook = print_exception
    sys.addaudithook(stay_on_loopback)
    support: Any = importlib.import_module("test.support")
    support.use_resources, support.verbose = {}, 0  # The network is one of these resources.
    chosen_tests(module, choice).run(Recorder())
    note("", "end", "")


if __name__ == "__main__":
    RECORD = sys.argv[1]
    main(*sys.argv[2:])
