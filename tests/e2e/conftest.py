"""The fixtures, and the rule that leaves slow tests out of the default run."""

import platform
from pathlib import Path

import pytest

pytest.register_assert_rewrite(f"{__package__}.command", f"{__package__}.programs", f"{__package__}.suite")

from . import interpreters  # noqa: E402
from .command import Stress  # noqa: E402
from .settings import FULL  # noqa: E402
from .skips import pytest_make_collect_report, pytest_runtest_makereport  # noqa: E402, F401
from .suite import PYTHONS, Suite  # noqa: E402
from .toolchain import Toolchain  # noqa: E402

# Each of these files tests what only one processor has.
collect_ignore = ["test_native_races.py" if platform.machine() == "aarch64" else "test_aarch64.py"]


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out unless GILSTRESS_TEST_FULL=1 or -m is given")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    lines = (Path(__file__).parents[1] / "slow.txt").read_text(encoding="utf-8").splitlines()
    slow = tuple(line for line in lines if line and not line.startswith("#"))
    for item in items:
        if f"{item.path.name}::{item.name}".startswith(slow):
            item.add_marker(pytest.mark.slow)
    if FULL or config.getoption("markexpr"):
        return
    config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
    items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.fixture
def stress(tmp_path):
    """The checkout's ./stress, working and writing in the test's own folder."""
    command = Stress(tmp_path)
    yield command
    command.kill_survivors()


@pytest.fixture(params=PYTHONS)
def suite(tmp_path, request):
    """A project to run pytest in."""
    return Suite(tmp_path, request.param)


@pytest.fixture(scope="session")
def toolchain(tmp_path_factory):
    return Toolchain(tmp_path_factory.mktemp("built"))


@pytest.fixture(scope="session")
def python():
    """Maps a name such as "3.13t" to an interpreter, and skips the test if there is none."""
    return lambda name: interpreters.find(name) or pytest.skip(f"no Python {name}")


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes to a file in the test's folder and returns its path."""

    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file
