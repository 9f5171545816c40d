"""What the wheel and the Debian package ask of the machine that gets them."""

import platform
import re
import shutil
import zipfile
from pathlib import Path

import pytest
from e2e import interpreters
from e2e.command import Stress
from e2e.settings import CHECKOUT, PROGRAMS, SEARCH_RUNS

from .ways import BUILD, artefact, run, wheel

EVERY_LINUX_HAS = {"libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2", "librt.so.1", "libgcc_s.so.1"}
LARGEST_WHEEL = 8_000_000  # bytes

needs_the_released_wheel = pytest.mark.skipif(
    not shutil.which("micromamba") or int(platform.libc_ver()[1].split(".")[1]) >= 38,
    reason="ci/package takes Debian 12 and micromamba to build the wheel for glibc 2.28",
)


@needs_the_released_wheel
def test_wheel_is_small_and_runs_on_glibc_2_28(tmp_path: Path) -> None:
    tag = f"manylinux_2_28_{platform.machine()}"
    assert re.fullmatch(rf"gilstress-[\d.]+-py3-none-{tag}.whl", artefact("*.whl").name)
    assert artefact("*.whl").stat().st_size <= LARGEST_WHEEL
    verdict = " ".join(run(BUILD / "package-tools/bin/auditwheel", "show", artefact("*.whl")).split())
    assert (
        int(re.search(r'consistent with the following platform tag: "manylinux_2_(\d+)_', verdict)[1]) <= 28
    )
    files = [path for path in wheel(tmp_path).glob("lib/*/site-packages/gilstress/**/*") if path.is_file()]
    binaries = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    loaded = re.findall(r"(\S+) => (.*)", run("ldd", *binaries))
    assert "libc.so.6" in dict(loaded)
    assert {name for name, place in loaded if "/gilstress.libs/" not in place} <= EVERY_LINUX_HAS


@needs_the_released_wheel
def test_wheel_has_the_terms_of_each_library_and_notice_names_it() -> None:
    with zipfile.ZipFile(artefact("*.whl")) as archive:
        names = [Path(name) for name in archive.namelist()]
        notice = archive.read(next(str(name) for name in names if name.name == "NOTICE")).decode().lower()
    bundled = [re.split("[-.]", name.name)[0] for name in names if name.parent.name == "gilstress.libs"]
    static = re.findall(r"(?m)^(lib\w+)\.a$", (CHECKOUT / "cmake/wheel/archives").read_text())
    terms = " ".join(name.name for name in names if name.suffix == ".copyright")
    assert "libdw" in static
    assert set(bundled) <= {"libZydis"}
    for library in [*bundled, *static, "libgcc", "libstdc++"]:
        project = "zlib" if library == "libz" else library.removeprefix("lib").lower()
        assert project in terms
        assert project in notice


@pytest.mark.parametrize("version", ["3.7", "3.14t", "3.15"])
def test_one_wheel_serves_the_oldest_and_the_newest_python(version: str, tmp_path: Path) -> None:
    run(interpreters.find(version) or pytest.skip(f"no Python {version}"), "-m", "venv", tmp_path / "env")
    run(tmp_path / "env/bin/pip", "install", "--no-index", artefact("*.whl"))
    script = shutil.copy(PROGRAMS / "python/bug_abba.py", tmp_path)
    gilstress = Stress(tmp_path, tmp_path / "env/bin/gilstress")
    outcome = gilstress.search("--mode", "controlled", script, runs=SEARCH_RUNS)
    outcome.assert_found("deadlock")
    assert outcome.target["python"].startswith(version.rstrip("t") + ".")


def test_wheel_finds_a_native_race_with_its_own_decoder(tmp_path: Path) -> None:
    run("cc", "-O1", "-pthread", PROGRAMS / "races/races.c", "-o", tmp_path / "races")
    gilstress = Stress(tmp_path, wheel(tmp_path) / "bin/gilstress")
    failure = gilstress.search("--", tmp_path / "races", "lazy", runs=60).assert_found("crash")
    assert failure["conflicts"][0]["what"] == "the global squares"


def test_package_depends_on_its_libraries_and_on_no_tool() -> None:
    depends = set(re.findall(r"(?:^|, )([^ ,\n]+)", run("dpkg-deb", "--field", artefact("*.deb"), "Depends")))
    assert {"python3", "libc6", "libdw1", "libjansson4"} <= depends
    assert all(name.startswith("lib") and not name.endswith("-dev") for name in depends - {"python3"})
    assert "Inst gilstress " in run("apt-get", "install", "--simulate", "--reinstall", artefact("*.deb"))
