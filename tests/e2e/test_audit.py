"""stress audit, on extensions whose faults are known."""

import shlex
import shutil
import signal
import subprocess

import pytest

from .command import wait_until
from .interpreters import SYSTEM
from .settings import CASES, CHECKOUT, PROGRAMS
from .toolchain import pybind11_version

RUNS = 4
FACTORY = 'import lives\n\n\ndef locked():\n    return lives.Locked("sesame")\n'


@pytest.fixture
def lives(tmp_path, toolchain):
    """Builds one of the module's sets of types into the test's folder."""

    def install(*flags, python=SYSTEM):
        source = PROGRAMS / "native" / "lives.c"
        shutil.copy(toolchain.extension(source, *flags, python=python), tmp_path)

    return install


def audit(stress, *arguments, runs=RUNS):
    outcome = stress("audit", "--runs", runs, "--seed", 1, "--jobs", 1, *arguments)
    targets = outcome.result["targets"] if outcome.result else []
    return outcome, {target["name"]: target for target in targets}


def kinds(target):
    return [failure["kind"] for failure in target["failures"]]


def row(outcome, name):
    return next(line for line in reversed(outcome.stdout.splitlines()) if line.startswith(f"{name} "))


def assert_fails_alone(failure, tmp_path):
    command = shlex.split(failure["script_command"])
    assert failure["confirmed"] and command[-1] == failure["script"]
    assert any(subprocess.run(command, cwd=tmp_path.parent).returncode < 0 for _ in range(5))


def test_each_fault_is_laid_to_its_own_type(stress, lives, tmp_path):
    lives("-DFAULTY")
    outcome, types = audit(stress, "lives")
    assert outcome.status == 1
    assert (kinds(types["lives.Sound"]), types["lives.Sound"]["runs"]) == ([], RUNS)
    assert "tested" in row(outcome, "lives.Sound")
    assert kinds(types["lives.StaysTracked"]) == ["double-dealloc"]
    for name, script in (
        ("StaysTracked", "finalizer"),
        ("LeavesReferences", "weakref"),
        ("Homebound", "thread"),
    ):
        (failure,) = types[f"lives.{name}"]["failures"]
        assert failure["script"].endswith(f"lives.{name}-{script}.py")
        assert "failed" in row(outcome, f"lives.{name}")
        assert_fails_alone(failure, tmp_path)
        stress.assert_replays(failure)
    assert "PyObject_ClearWeakRefs" in types["lives.LeavesReferences"]["failures"][0]["cause"]
    assert len(list(tmp_path.glob("call-1/out/audit/**/*.*"))) == 3


def test_a_dying_instance_that_a_weak_reference_still_reaches(stress, lives):
    lives("-DREACHABLE")
    outcome, types = audit(stress, "--strict", "lives", runs=12)
    assert (outcome.status, kinds(types["lives.Sound"])) == (1, [])
    assert types["lives.Reachable"]["failures"][0]["script"].endswith("-reached.py")


def test_a_constructor_that_crashes_or_hangs_is_no_finding(stress, lives):
    lives("-DTOUCHY")
    outcome, types = audit(stress, "lives")
    assert outcome.status == 0
    assert "crashes" in types["lives.Crashes"]["skipped"]
    assert "not constructible" in row(outcome, "lives.Crashes")
    assert (types["lives.Hangs"]["skipped"], types["lives.Hangs"]["runs"]) == (None, RUNS)
    assert "because of its name" in types["lives.Connection"]["skipped"]
    assert stress.survivors() == []


def test_a_factory_reaches_a_type_and_its_failure_can_be_ignored(stress, lives, write, tmp_path):
    lives()
    factory = write("ma fabrique é/été.py", b"\xef\xbb\xbf" + FACTORY.replace("\n", "\r\n").encode())
    outcome, types = audit(stress, "--factory", factory, "lives")
    assert (outcome.status, kinds(types["lives.Locked"])) == (1, ["double-dealloc"])
    failure = types["lives.Locked"]["failures"][0]
    assert list(tmp_path.glob("**/__pycache__")) == []
    assert_fails_alone(failure, tmp_path)

    outcome, types = audit(stress, "--factory", factory, "--ignore", failure["signature"], "lives")
    assert (outcome.status, kinds(types["lives.Locked"])) == (0, ["double-dealloc"])
    assert "ignored" in row(outcome, "lives.Locked")


@pytest.mark.parametrize("name", ["3.8", "3.13"])
def test_other_interpreters(stress, lives, python, name):
    lives(python=python(name))
    outcome, types = audit(stress, "--python", python(name), "lives")
    assert outcome.status == 0
    assert types["lives.Sound"]["python"].startswith(name)
    assert "not constructible" in row(outcome, "lives.Locked")


def test_functions_get_harmless_arguments_and_risky_ones_no_call(stress, lives, write, tmp_path):
    lives()
    log, precious = tmp_path / "call-1/out/audit/calls", write("precious", "")
    write(
        "tools.py",
        f"""import os
def _note(*words):
    with open({str(log)!r}, "a") as file:
        print(*words, file=file)
    raise ValueError
def compute(value):
    _note(os.path.basename(os.getcwd()), value if isinstance(value, (str, int)) else "other")
def lookup(host): _note("lookup")
def reconnect(): _note("reconnect")
def killAll(): _note("killAll")
def spawn_worker(): _note("spawn_worker")
def delete_cache(): _note("delete_cache")
def tidy(): os.unlink({str(precious)!r})
def save(): open("saved", "w").close()
def spoil(): open({str(precious)!r}, "w").write("spoilt")
""",
    )
    outcome, _ = audit(stress, "tools", "lives", runs=1)
    assert outcome.status == 0
    values = "./x", "./x1", "5000000", "5000001", "other"
    assert set(log.read_text().splitlines()) == {f"scratch {value}" for value in values}
    assert precious.read_text() == "" or "no Landlock" in outcome.output
    assert list(tmp_path.glob("**/saved")) == []


@pytest.mark.parametrize(
    "factory, status, words",
    [
        ("def broken(:\n", 2, "SyntaxError"),
        ("def make():\n    return 1 / 0\n", 2, "line 2: ZeroDivisionError"),
        ("import os\nos.abort()\n", 2, "crashes"),
        ("def make():\n    return 1\n", 2, "no instance"),
        ("import absent_module\n", 125, "absent_module"),
    ],
)
def test_broken_factory(stress, lives, write, factory, status, words):
    lives()
    audit(stress, "--factory", write("factory.py", factory), "lives")[0].assert_refused(status, words)


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        ([], 2, "modules"),
        (["absent_module"], 125, "No module named 'absent_module'"),
        (["some/file.py"], 2, "some/file.py"),
        (["colorsys"], 125, "no native type"),
        (["--factory", "absent.py", "array"], 2, "absent.py"),
    ],
)
def test_bad_input(stress, arguments, status, words):
    audit(stress, *arguments)[0].assert_refused(status, words)


def test_interrupt_leaves_nothing_behind(stress, lives, write, tmp_path):
    lives()
    started = tmp_path / "started"
    factory = write("factory.py", f"import time\nopen({str(started)!r}, 'w').close()\ntime.sleep(600)\n")
    (tmp_path / "temporary").mkdir()
    call = stress.start("audit", "--factory", factory, "lives", env={"TMPDIR": tmp_path / "temporary"})
    assert wait_until(started.exists)
    call.process.send_signal(signal.SIGINT)
    outcome = call.finish()
    assert (outcome.status, outcome.result["interrupted"]) == (130, True)
    assert stress.survivors() == []
    assert list((tmp_path / "temporary").iterdir()) == []
    assert [path.name for path in tmp_path.glob("call-1/out/audit/**/*")] == ["scratch"]


@pytest.mark.parametrize(
    "flags, expected", [((), {"double-dealloc"}), (("-DUNTRACK_FIRST",), {"crash", "use-after-free"})]
)
def test_pybind11_untrack(stress, toolchain, tmp_path, flags, expected):
    """Once corrected, the type still fails if the exit overtakes its destructor in a daemon thread.

    The thread aborts as CPython ends it, unless CPython first reads its freed thread state.
    """
    if not flags and pybind11_version() >= (2, 10, 4):
        pytest.skip("this pybind11 has the fix")
    source = CASES / "pybind11-untrack" / "spool.cpp"
    shutil.copy(toolchain.extension(source, "-fvisibility=hidden", *flags), tmp_path)
    outcome, types = audit(stress, "spool", runs=12)
    failures = types["spool.Spool"]["failures"]
    assert outcome.status == 1
    assert failures[0]["kind"] in expected
    assert ("double-dealloc" in kinds(types["spool.Spool"])) == (not flags)
    assert_fails_alone(failures[0], tmp_path)


@pytest.mark.slow
def test_the_documented_factory_on_pyopencl(stress, tmp_path):
    version = subprocess.run([SYSTEM, "-c", "import pyopencl; assert pyopencl.VERSION[:2] == (2022, 3)"])
    if version.returncode:
        pytest.skip("Debian 12's PyOpenCL is not installed")
    _, types = audit(stress, "--factory", CHECKOUT / "docs/examples/pyopencl_factory.py", "pyopencl")
    assert kinds(types["pyopencl.NannyEvent"])[0] == "double-dealloc"
    assert_fails_alone(types["pyopencl.NannyEvent"]["failures"][0], tmp_path)
