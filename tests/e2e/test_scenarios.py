"""The built-in scenarios. Each folder under scenarios/ is picked up."""

import json

import pytest

from .interpreters import SYSTEM
from .settings import CHECKOUT, FULL, REPLAYS, clean_runs
from .toolchain import output_of

MANIFESTS = {
    path.parent.name: json.loads(path.read_text())
    for path in sorted(CHECKOUT.glob("scenarios/*/scenario.json"))
}

# The kinds that count as finding each bug, and what its report must name.
FINDINGS = {
    "pyopencl-nanny/pyopencl": (["double-dealloc"], "PyObject_GC_UnTrack"),
    "pyopencl-nanny/pybind11": (["double-dealloc"], "pybind11 does so from 2.10.4"),
    "pyml-finalizer/buggy": (["no-gil"], "PyGILState_Ensure"),
    "mxnet-deadlock/buggy": (["deadlock"], "with the GIL held"),
    "mxnet-exit/buggy": (["use-after-free"], "during exit()"),
    "mxnet-exit/buggy-unloaded": (["use-after-free"], "dlclose"),
    "pyopencl-shutdown/buggy": (["deadlock"], "with the GIL held"),
    "pyopencl-shutdown/callback-at-exit": (["no-gil", "crash", "use-after-free"], "Cause"),
    "pyopencl-shutdown/daemon-at-exit": (["crash"], "pthread_exit"),
}

# Each variant that may or may not fail tests the installed PyOpenCL. Debian 12's release has all these bugs.
LAST_PYOPENCL_KNOWN_TO_FAIL = (2022, 3)


def pyopencl_release() -> tuple[int, ...]:
    return tuple(map(int, output_of(SYSTEM, "-c", "import pyopencl; print(*pyopencl.VERSION[:2])").split()))


def variants(*expectations):
    return [
        f"{name}/{variant['name']}"
        for name, manifest in MANIFESTS.items()
        for variant in manifest["variants"]
        if variant["expect"] in expectations
        and not variant.get("optional")
        and "imports" not in {**manifest, **variant}
    ]


def naming(label):
    scenario, variant = label.split("/")
    return "--scenario", scenario, "--variant", variant


@pytest.mark.parametrize("label", variants("failure", "any"))
def test_bug_is_found_explained_and_replayed(stress, label):
    outcome = stress.search("--expect", "clean", *naming(label), runs=100)
    # The version is read after the search, which installs the package if it is missing.
    if label in variants("any") and pyopencl_release() > LAST_PYOPENCL_KNOWN_TO_FAIL:
        pytest.skip("this PyOpenCL is newer than the releases that are known to have the bug")
    kinds, words = FINDINGS[label]
    failure = outcome.assert_found(*kinds)
    assert words in failure["summary"] + failure["explanation"]
    assert failure["preemptions"] + failure["collections"] <= 4
    stress.assert_replays(failure, times=REPLAYS)


@pytest.mark.parametrize("label", variants("clean"))
def test_corrected_twin_is_clean(stress, label):
    runs = clean_runs(100)
    stress.search(*naming(label), runs=runs).assert_clean(runs)


@pytest.mark.parametrize("variant", ["pybind11-2.10.4", "pybind11-newest"])
def test_buggy_source_is_clean_on_a_pybind11_with_the_fix(stress, variant):
    runs = clean_runs(100)
    outcome = stress.search(*naming(f"pyopencl-nanny/{variant}"), runs=runs)
    outcome.assert_clean(runs)
    assert outcome.target["warnings"] == []


@pytest.mark.parametrize("seed", range(1, 21 if FULL else 4))
def test_nanny_fails_within_ten_runs_and_names_the_type_and_both_threads(stress, seed):
    outcome = stress.search(*naming("pyopencl-nanny/pybind11"), runs=10, seed=seed)
    assert outcome.status == 0
    assert "nanny.NannyEvent" in outcome.failure["summary"]
    assert len(outcome.failure["threads"]) >= 2
    for thread in outcome.failure["threads"][:2]:
        assert thread["name"] in outcome.failure["explanation"]
    lines = [(frame["file"], frame["line"]) for frame in outcome.failure["threads"][1]["native"]]
    assert any(file and file.endswith("nanny.cpp") and line for file, line in lines)


def test_replay_needs_neither_fixed_addresses_nor_a_warm_cache(stress, tmp_path):
    failure = stress.search(*naming("pyopencl-nanny/pybind11"), runs=10).failure
    for attempt in range(3):
        environment = {"GILSTRESS_KEEP_ASLR": "1", "PADDING": "x" * 1000 * attempt}
        outcome = stress("replay", failure["replay"], env=environment)
        assert (outcome.status, outcome.failure["signature"]) == (1, failure["signature"])
        assert "diverged" not in outcome.output


def test_missing_device_is_named(stress, tmp_path):
    outcome = stress("--device", "0:9", *naming("pyopencl-nanny/fixed"))
    assert (outcome.status, outcome.target["runs"]) == (125, 0)
    assert "no OpenCL device 0:9" in outcome.target["skipped"]
    outcome = stress(*naming("pyopencl-nanny/fixed"), env={"OCL_ICD_VENDORS": str(tmp_path / "none")})
    assert outcome.status == 125
    assert "no OpenCL device" in outcome.target["skipped"]


def test_list_has_every_variant(stress):
    listed = stress("list").result["scenarios"]
    assert {entry["name"]: [variant["name"] for variant in entry["variants"]] for entry in listed} == {
        name: [variant["name"] for variant in manifest["variants"]] for name, manifest in MANIFESTS.items()
    }


def test_doctor_runs_the_embedded_interpreter(stress):
    outcome = stress("doctor")
    embedded = outcome.result["interpreters"][0]
    assert (outcome.status, embedded["embedded"], embedded["problem"]) == (0, True, None)
    assert embedded["version"].startswith("3.")
