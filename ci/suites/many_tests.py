"""Shows the memory of each process while `pytest --stress` goes through 10,000 tests that all have threads.

Usage: python3 ci/suites/many_tests.py BUDGET_SECONDS
"""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "harness/python"))

from gilstress.pytest_plugin.stuck import family_of  # noqa: E402

FILES, TESTS_IN_FILE = 100, 100
SECONDS_BETWEEN_LOOKS = 10
TEST = """
def test_{number}():
    with open("searched" if gilstress.active() else "plain", "a") as log:
        print(__name__, {number}, file=log)
    thread = threading.Thread(target=bytearray, args=(100000,))
    thread.start()
    thread.join()
"""


def megabytes(pid: int) -> str:
    with contextlib.suppress(OSError):  # The process may have ended.
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        return f"{pages * os.sysconf('SC_PAGE_SIZE') / 2**20:.1f}"
    return "-"


def tests_in(log: Path) -> int:
    return len(set(log.read_text().splitlines())) if log.exists() else 0


def measure(folder: Path, budget: str) -> int:
    tests = "".join(TEST.format(number=number) for number in range(TESTS_IN_FILE))
    for number in range(FILES):
        (folder / f"test_{number}.py").write_text("import gilstress, threading\n" + tests)
    words = ["-m", "pytest", "-qq", "-pgilstress.pytest_plugin", "--stress", f"--stress-budget={budget}"]
    environment = {**os.environ, "PYTHONPATH": sys.path[0]}
    process = subprocess.Popen(
        [sys.executable, *words], cwd=folder, env=environment, stdout=subprocess.DEVNULL
    )
    print("plain", "searched", "guard", "pytest", "command", "reaper", "template", sep="\t")
    while process.poll() is None:
        sizes = [megabytes(pid) for pid in family_of(process.pid)[:5]]
        print(tests_in(folder / "plain"), tests_in(folder / "searched"), *sizes, sep="\t", flush=True)
        time.sleep(SECONDS_BETWEEN_LOOKS)
    return process.returncode


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as name:
        sys.exit(measure(Path(name), sys.argv[1]))
