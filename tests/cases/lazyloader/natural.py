"""A lazily loaded module is first touched from a thread pool."""

import importlib.util
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor


def lazy(name):
    spec = importlib.util.find_spec(name)
    spec.loader = importlib.util.LazyLoader(spec.loader)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


colorsys = lazy("colorsys")


def thumbnail(pixels):
    packed = zlib.compress(b"\x80\x80\x80" * pixels)
    return len(packed), colorsys.rgb_to_hsv(0.5, 0.5, 0.5)[2]


def main():
    with ThreadPoolExecutor(2) as pool:
        assert [value for _, value in pool.map(thumbnail, [100, 400000])] == [0.5, 0.5]


if __name__ == "__main__":
    main()
