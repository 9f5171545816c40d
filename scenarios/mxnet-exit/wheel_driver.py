"""Load one extension into the real MXNet. The fault comes later, in exit()."""

import os
from types import SimpleNamespace

import mxnet as mx


def main(scenario: SimpleNamespace) -> None:
    mx.library.load(os.path.abspath(os.path.join(scenario.build_dir, "libextension.so")), verbose=False)
