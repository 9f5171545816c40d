"""Runs one module of unittest tests, without the excluded ones."""

import sys
import unittest
from typing import Iterator, Union

import outcomes


def flatten(suite: Union[unittest.TestSuite, unittest.TestCase]) -> Iterator[unittest.TestCase]:
    if isinstance(suite, unittest.TestCase):
        yield suite
    else:
        for part in suite:
            yield from flatten(part)


def main() -> None:
    outcomes.enter_scratch_folder()
    tests = flatten(unittest.defaultTestLoader.loadTestsFromName(sys.argv[1]))
    chosen = unittest.TestSuite(test for test in tests if not outcomes.is_excluded(test.id()))
    result = unittest.TextTestRunner(verbosity=2).run(chosen)
    assert result.testsRun > 0
    for test, details in result.failures + result.errors:
        outcomes.record_failure(test.id(), details)


if __name__ == "__main__":  # The children that multiprocessing spawns import this file.
    main()
