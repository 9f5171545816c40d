# expect: clean
# interpreters: all
# runs: 5
"""A file's stamps agree with the program's clock, however far that is from the kernel's."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

HOUR = 3600


def assert_age(path, age):
    assert 0 <= time.time() - os.path.getmtime(path) - age < 5, time.time() - os.path.getmtime(path)


folder = Path(tempfile.mkdtemp())
written, touched, copy = folder / "written", folder / "touched", folder / "copy"
time.sleep(HOUR)
written.write_text("first")
(folder / "lock").mkdir()
touched.touch()
time.sleep(HOUR)
for path in written, touched, folder / "lock":
    assert_age(path, HOUR)

with open(written, "a", buffering=1) as file:
    assert_age(written, HOUR)
    file.write("second\n")
    time.sleep(HOUR)
    assert os.fstat(file.fileno()).st_mtime_ns == written.stat().st_mtime_ns
assert_age(written, HOUR)
touched.touch()
assert_age(touched, 0)

shutil.copy2(written, copy)
assert copy.stat().st_mtime_ns == written.stat().st_mtime_ns
for given in 10**9, time.time_ns() - 3 * HOUR * 10**9, time.time_ns():
    os.utime(copy, ns=(given, given))
    assert copy.stat().st_mtime_ns == copy.stat().st_atime_ns == given

subprocess.run(["touch", folder / "foreign"], check=True)
assert_age(folder / "foreign", 0)
shutil.rmtree(folder)
