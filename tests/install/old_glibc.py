"""An environment in which the wheel, the interpreter and all that its compilers build run on glibc 2.28."""

import shlex
from pathlib import Path

from .ways import artefact, conda_environment, run


def make(folder: Path) -> Path:
    """conda-forge's sysroot is a whole glibc, and none of its packages needs a newer one."""
    conda_environment(folder, "python=3.12.*=*_cpython", "pip", "gxx=13", "sysroot_linux-64=2.28", "patchelf")
    run(folder / "bin/python", "-m", "pip", "install", artefact("*.whl"), "numpy", "greenlet", "pytest")
    glibc = folder / "x86_64-conda-linux-gnu/sysroot/lib64"
    loader, search_path = glibc / "ld-linux-x86-64.so.2", f"{glibc}:{folder}/lib"
    (native,) = folder.glob("lib/python3.12/site-packages/gilstress/_native")

    for program in [
        folder / "bin/python3.12",
        *native.glob("bin/*"),
        native / "lib/gilstress/gilstress-reaper",
    ]:
        own_path = run(folder / "bin/patchelf", "--print-rpath", program).strip()
        changes = [
            ["--set-interpreter", loader],
            ["--force-rpath", "--set-rpath", f"{search_path}:{own_path}"],
        ]
        for change in changes:
            run(folder / "bin/patchelf", *change, program)

    on_old_glibc = [f"-Wl,--dynamic-linker={loader},--disable-new-dtags,-rpath={search_path}", "-Wno-error"]
    on_old_glibc += ["-Wl,--as-needed", "-lrt", "-ldl", "-lpthread", "-lc"]
    newer_functions = ["-include", Path(__file__).with_name("newer_functions.h"), "-lgilstress"]
    newer_functions += [f"-L{native}/lib/gilstress", f"-Wl,-rpath={native}/lib/gilstress"]
    (folder / "compilers").mkdir()
    for name, more in ("cc", newer_functions), ("gcc", []), ("c++", []):
        flags = shlex.join(map(str, on_old_glibc + more))
        (folder / "compilers" / name).write_text(f'#!/bin/sh\nexec {folder}/bin/{name} "$@" {flags}\n')
        (folder / "compilers" / name).chmod(0o755)
    return folder
