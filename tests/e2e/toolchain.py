"""Compiles test programs, each once."""

import functools
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from .interpreters import SYSTEM

C_FLAGS = ["-O1", "-g", "-Wall", "-Wextra", "-Werror", "-pthread"]
COMPILERS = {
    ".c": ("cc", C_FLAGS),
    ".cpp": ("c++", ["-std=c++17", *C_FLAGS]),
    ".rs": ("rustc", ["--edition=2021", "-Copt-level=1", "-Dwarnings"]),
}


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout.strip()


@functools.lru_cache(maxsize=None)
def python_headers(python):
    return output_of(python, "-c", "import sysconfig; print(sysconfig.get_path('include'))")


@functools.lru_cache(maxsize=None)
def pybind11_version():
    """The version of the system's pybind11 as (major, minor, patch). Skips the test if there is none."""
    header = Path("/usr/include/pybind11/detail/common.h")
    if not header.exists():
        pytest.skip("no pybind11")
    parts = re.findall(r"define PYBIND11_VERSION_(?:MAJOR|MINOR|PATCH) (\d+)", header.read_text())
    return tuple(map(int, parts))


class Toolchain:
    """Chooses the compiler by the source's suffix, and skips the test if it is not installed."""

    def __init__(self, folder):
        self._folder = folder
        self._built = {}

    def program(self, source, *flags):
        return self._build(source, source.stem, flags)

    def library(self, source, *flags, compiler=None):
        """Builds libNAME.so."""
        shared = ["--crate-type=cdylib"] if source.suffix == ".rs" else ["-shared", "-fPIC"]
        return self._build(source, f"lib{source.stem}.so", (*shared, *flags), compiler)

    def extension(self, source, *flags, python=SYSTEM, compiler=None):
        """Builds the module NAME.so."""
        flags = ("-shared", "-fPIC", f"-I{python_headers(python)}", *flags)
        return self._build(source, f"{source.stem}.so", flags, compiler)

    def _build(self, source, name, flags, compiler=None):
        usual_compiler, usual_flags = COMPILERS[source.suffix]
        command = (compiler or usual_compiler, *usual_flags, str(source), *flags)
        if command not in self._built:
            if not shutil.which(command[0]):
                pytest.skip(f"no {command[0]}")
            output = Path(tempfile.mkdtemp(dir=self._folder)) / name
            subprocess.run([*command, "-o", output], check=True)
            self._built[command] = output
        return self._built[command]
