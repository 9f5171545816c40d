"""What both runners share: the tests to leave out, and where failures go.

A failing test is written down and the run passes, so that one campaign shows every such test.
"""

import os
import tempfile
from pathlib import Path


def is_excluded(test_id: str) -> bool:
    lines = Path(__file__).with_name("exclusions.txt").read_text().splitlines()
    return test_id in (line.strip() for line in lines)


def enter_scratch_folder() -> None:
    os.chdir(tempfile.mkdtemp())


def record_failure(test_id: str, details: str) -> None:
    with open(os.environ["SUITE_FAILURES"], "a") as file:
        file.write(f"FAILED {test_id}\n{details}\n")
