"""Gives an interpreter CPython's own tests. conda-forge's builds come without them, and Debian packs them."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
from pathlib import Path

# Only Debian's unstable suite has the newest releases. Its packages are unpacked here, never installed.
SOURCE = (
    "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian sid main\n"
)


def ask(python: Path, expression: str) -> str:
    code = f"import sys, sysconfig; print({expression})"
    return subprocess.check_output([python, "-c", code], text=True).strip()


def download(version: str, destination: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for folder in "lists/partial", "none":
            (scratch / folder).mkdir(parents=True)
        (scratch / "sources.list").write_text(SOURCE)
        places = {"Etc::SourceList": "sources.list", "Etc::SourceParts": "none", "State::Lists": "lists"}
        apt = ["apt-get", "-qq", f"-oDir::Cache={scratch}", "-oAcquire::Languages=none"]
        apt += [f"-oDir::{key}={scratch / value}" for key, value in places.items()]
        packages = [f"libpython{version}-{part}" for part in ("testsuite", "stdlib")]
        for words in ["update"], ["download", *packages]:
            subprocess.run([*apt, *words], cwd=scratch, check=True, capture_output=True)
        for package in scratch.glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, scratch / "tree"], check=True)
        shutil.move(str(scratch / f"tree/usr/lib/python{version}/test"), destination)


def link_all(source: Path, destination: Path, but: str) -> None:
    destination.mkdir(parents=True)
    for entry in source.iterdir():
        if entry.name != but:
            (destination / entry.name).symlink_to(entry)


def with_tests(python: Path, prefix: Path) -> Path:
    """Returns the interpreter if it has the tests, and otherwise a twin of it under `prefix` that has.

    Tests start isolated children that import them, so a folder on PYTHONPATH would not do.
    """
    library = Path(ask(python, "sysconfig.get_path('stdlib')"))
    if (library / "test/test_signal.py").exists():
        return python
    twin, origin = prefix / "bin/python", prefix / "origin"
    identity = f"{python.resolve()} {ask(python, 'sys.version')}"
    if origin.exists() and origin.read_text() == identity:
        return twin
    shutil.rmtree(prefix, ignore_errors=True)
    link_all(library.parent, prefix / "lib", but=library.name)
    link_all(library, prefix / "lib" / library.name, but="test")
    download(ask(python, "sysconfig.get_python_version()"), prefix / "lib" / library.name / "test")
    twin.parent.mkdir()
    shutil.copy(python, twin)
    origin.write_text(identity)
    return twin
