"""Test programs say what to expect of them, in `key: value` comments that start on their first line.

expect        `clean`, or the kind of the failure. Always first
summary       text that the failure's summary holds
mentions      text that its summary or its explanation holds
unstressed    `yes` if every schedule fails
exact         `yes` if a clean program must also get no warning
runs          how many runs a clean program gets, if not the usual number
options       more options for ./stress
needs         a module without which the test is skipped
interpreters  `all` to run on every interpreter in the default tests too
library       a source in native/, built as libNAME.so beside the script, then compiler flags
compiler      the library's compiler, if not the usual one
extension     a source in native/, built as a module beside the script
"""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from .settings import PROGRAMS, SEARCH_RUNS, affordable

HEADER_LINE = re.compile(r"(?://|#) ([a-z]+): (.+)")


@dataclass
class Program:
    path: Path
    expect: str
    summary: Optional[str] = None
    mentions: Optional[str] = None
    unstressed: Optional[str] = None
    exact: Optional[str] = None
    runs: Optional[str] = None
    options: str = ""
    needs: Optional[str] = None
    interpreters: Optional[str] = None
    library: Optional[str] = None
    compiler: Optional[str] = None
    extension: Optional[str] = None

    @classmethod
    def read(cls, path):
        header = {}
        for line in path.read_text().splitlines():
            match = HEADER_LINE.fullmatch(line)
            if not match:
                break
            header[match[1]] = match[2]
        return cls(path, **header)

    @property
    def name(self):
        return self.path.stem

    def verify(self, stress, *arguments, usual_runs):
        """Stresses the target that the arguments name, and holds the outcome against the header."""
        arguments = (*shlex.split(self.options), *arguments)
        if self.expect == "clean":
            runs = affordable(int(self.runs or usual_runs))
            outcome = stress.search(*arguments, runs=runs)
            outcome.assert_clean(runs)
            assert not self.exact or outcome.target["warnings"] == []
            return
        failure = stress.search(*arguments, runs=SEARCH_RUNS).assert_found(self.expect)
        if self.summary:
            assert self.summary in failure["summary"]
        if self.mentions:
            assert self.mentions in " ".join(f"{failure['summary']} {failure['explanation']}".split())
        if self.unstressed:
            assert failure["unstressed"] is True
        if self.expect != "hang":  # Confirming has replayed it, and each replay costs a whole timeout.
            stress.assert_replays(failure)


def discover(*patterns):
    return [Program.read(path) for pattern in patterns for path in sorted(PROGRAMS.glob(pattern))]
