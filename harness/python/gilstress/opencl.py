"""The OpenCL devices that the ICD loader offers."""

from __future__ import annotations

import ctypes
import os

from .runner import CANNOT_TEST, refuse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

DEVICE_TYPE_ALL = ctypes.c_uint64(0xFFFFFFFF)
DEVICE_NAME = 0x102B
MOST = 64


def handles(query: Any, *arguments: object) -> list[ctypes.c_void_p]:
    found, count = (ctypes.c_void_p * MOST)(), ctypes.c_uint()
    query(*arguments, MOST, found, ctypes.byref(count))
    return [ctypes.c_void_p(handle) for handle in found[: count.value]]


def devices() -> dict[tuple[int, int], str]:
    try:
        loader = ctypes.CDLL("libOpenCL.so.1")
    except OSError:
        return {}
    names = {}
    for p, platform in enumerate(handles(loader.clGetPlatformIDs)):
        for d, device in enumerate(handles(loader.clGetDeviceIDs, platform, DEVICE_TYPE_ALL)):
            name = ctypes.create_string_buffer(1024)
            loader.clGetDeviceInfo(device, DEVICE_NAME, ctypes.c_size_t(len(name)), name, None)
            names[p, d] = name.value.decode(errors="replace")
    return names


def require_device(platform: int, device: int) -> None:
    names = devices()
    if not names:
        refuse(
            CANNOT_TEST,
            "there is no OpenCL device; `sudo apt-get install pocl-opencl-icd` gives one on the CPU",
        )
    if (platform, device) not in names:
        known = ", ".join(f"{p}:{d} ({name})" for (p, d), name in names.items())
        refuse(CANNOT_TEST, f"there is no OpenCL device {platform}:{device}; there is {known}")


def prepare_listing(arguments: list[str]) -> Callable[[], None]:
    os.environ.setdefault("POCL_CACHE_DIR", os.environ["TMPDIR"])  # pocl would write to the user's home
    return lambda: print("\n".join(f"{p}:{d} {name}" for (p, d), name in devices().items()))
