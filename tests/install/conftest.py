"""One installation of each kind serves all of its tests, in a path with a space and an accent."""

from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("e2e.command", f"{__package__}.ways", f"{__package__}.workflow")

from e2e.command import Stress  # noqa: E402
from e2e.conftest import pytest_collection_modifyitems, pytest_configure  # noqa: E402, F401
from e2e.skips import pytest_make_collect_report, pytest_runtest_makereport  # noqa: E402, F401

from . import ways  # noqa: E402

WAYS = ["git", "wheel", "cmake", "deb"]


@pytest.fixture(
    scope="session", params=[pytest.param(way, marks=pytest.mark.xdist_group(way)) for way in WAYS]
)
def way(request: pytest.FixtureRequest) -> str:
    return request.param


@pytest.fixture(scope="session")
def prefix(way: str, tmp_path_factory: pytest.TempPathFactory) -> Path:
    return getattr(ways, way)(tmp_path_factory.mktemp(way) / "où il est")


@pytest.fixture
def gilstress(prefix: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Stress]:
    """The installed command, called by its path. It must not write to its prefix or the home folder."""
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    before = ways.files_under(prefix)
    command = Stress(tmp_path, prefix / "bin/gilstress")
    yield command
    command.kill_survivors()
    assert ways.files_under(prefix) == before
    assert ways.files_under(home) == {}
