"""The ways of installing. Each fills a folder and gives the prefix, which has bin/gilstress."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from e2e.interpreters import SYSTEM
from e2e.settings import CHECKOUT

BUILD = CHECKOUT / "build"


def run(*command: object, **options: object) -> str:
    """Returns the output of a command that must succeed."""
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def artefact(pattern: str) -> Path:
    found = list((BUILD / "dist").glob(pattern))
    assert len(found) == 1, "ci/test-install builds it"
    return found[0]


def make_environment(folder: Path) -> Path:
    """It sees Debian's pip and pytest, and so needs no copy of either."""
    run(SYSTEM, "-m", "venv", "--system-site-packages", "--without-pip", folder)
    return folder


def conda_environment(folder: Path, *packages: str) -> Path:
    """Its files are copies, so a test may change them."""
    shutil.which("micromamba") or pytest.skip("no micromamba")
    run("micromamba", "create", "--yes", "--always-copy", "--prefix", folder, "-c", "conda-forge", *packages)
    return folder


def wheel(folder: Path) -> Path:
    run(make_environment(folder) / "bin/python", "-m", "pip", "install", "--no-index", artefact("*.whl"))
    return folder


def git(folder: Path) -> Path:
    """pip takes a commit, so the working tree is committed to a repository of its own, which then goes."""
    source = folder.with_name("source")
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT)
    for name in listed.split("\0"):
        if (CHECKOUT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, source / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for words in ["init"], ["add", "."], ["commit", "--message=test"]:
        run("git", *author, *words, cwd=source)
    run(make_environment(folder) / "bin/python", "-m", "pip", "install", f"git+{source.as_uri()}")
    shutil.rmtree(source)
    return folder


def cmake(folder: Path) -> Path:
    """Into a virtual environment, whose interpreter then finds the Python package."""
    run("cmake", "--install", BUILD, "--prefix", make_environment(folder))
    return folder


def deb(folder: Path) -> Path:
    """Unpacked, since a test leaves the system alone. The workflow installs it for real."""
    run("dpkg-deb", "--extract", artefact("*.deb"), folder)
    return folder / "usr"


def files_under(folder: Path) -> dict[str, int]:
    """Each file, with its time of change."""
    paths = (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return {path: os.lstat(path).st_mtime_ns for path in paths}
