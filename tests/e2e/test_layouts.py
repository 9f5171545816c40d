"""The table of CPython's private fields, and what the start-up self-test covers of it."""

import itertools
import platform
import re
import shutil
import subprocess

import pytest

from .interpreters import SUPPORTED
from .settings import CHECKOUT
from .toolchain import python_headers

FOLDER = "harness/runtime/cpython"
PROCESSORS = ["x86_64", "aarch64"]


def read_rows(processor: str) -> list[dict[str, int]]:
    rows = re.findall(r"\{(.*?)\}", (CHECKOUT / FOLDER / processor / "layouts.inc").read_text(), re.DOTALL)
    return [{name: int(value, 0) for name, value in re.findall(r"\.(\w+) = ([-\w]+)", row)} for row in rows]


def fields_of(macro: str) -> set[str]:
    definition = (CHECKOUT / FOLDER / "layout.h").read_text().partition(f"#define {macro}")[2]
    return set(re.findall(r"X\((\w+)\)", definition.partition("\n\n")[0]))


def unverified_differences(one: dict[str, int], other: dict[str, int]) -> set[str]:
    """A larger header moves every field of an object by the same amount, and the header is verified."""
    explained = {0, other["object_type"] - one["object_type"]}
    differing = {name for name in one if other[name] - one[name] not in explained}
    return differing - fields_of("GS_VERIFIED_FIELDS") - {"version"}


@pytest.mark.parametrize("processor", PROCESSORS)
def test_each_row_names_every_field(processor: str) -> None:
    assert {frozenset(row) for row in read_rows(processor)} == {
        frozenset({"version", *fields_of("GS_LAYOUT_FIELDS")})
    }


def test_each_processor_has_a_row_for_each_kind_of_build() -> None:
    def builds(processor: str) -> list[tuple[int, ...]]:
        return sorted(
            (row["version"] >> 16, row["free_threaded"], row["incremental"], row["object_type"])
            for row in read_rows(processor)
        )

    assert builds("aarch64") == builds("x86_64")


@pytest.mark.parametrize("processor", PROCESSORS)
def test_rows_of_a_minor_version_differ_only_where_the_self_test_looks(processor: str) -> None:
    rivals = [
        (one, other)
        for one, other in itertools.combinations(read_rows(processor), 2)
        if one["version"] >> 16 == other["version"] >> 16 and one["free_threaded"] == other["free_threaded"]
    ]
    assert rivals
    for one, other in rivals:
        assert not unverified_differences(one, other), f"self_test.c cannot verify {other['version']:#x}"


def test_a_difference_in_an_unverified_field_is_noticed() -> None:
    row = read_rows("x86_64")[-1]
    assert unverified_differences(row, {**row, "gil_cond": row["gil_cond"] + 8}) == {"gil_cond"}


@pytest.mark.slow
@pytest.mark.parametrize("name", SUPPORTED)
def test_the_table_has_this_interpreter(tmp_path, python, name: str) -> None:
    shutil.copytree(CHECKOUT / FOLDER, tmp_path / FOLDER)
    (tmp_path / "ci").mkdir()
    subprocess.run(
        [shutil.copy(CHECKOUT / "ci/layouts", tmp_path / "ci"), python_headers(python(name))], check=True
    )
    table = f"{FOLDER}/{platform.machine()}/layouts.inc"
    assert (tmp_path / table).read_text() == (CHECKOUT / table).read_text()
