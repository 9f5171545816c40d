"""One thread applies a Python operator a few times with mx.nd.Custom, on the real MXNet."""

from __future__ import annotations

import ctypes
from types import SimpleNamespace
from typing import Any

import mxnet as mx

CALLS = 4


class Double(mx.operator.CustomOp):
    def forward(self, is_train: bool, req: list[str], in_data: Any, out_data: Any, aux: Any) -> None:
        self.assign(out_data[0], req[0], in_data[0] * 2)


@mx.operator.register("double")
class DoubleProperties(mx.operator.CustomOpProp):
    def create_operator(self, ctx: Any, in_shapes: Any, in_dtypes: Any) -> Double:
        return Double()


def setup(scenario: SimpleNamespace) -> None:
    if scenario.params.get("keep_gil"):
        # MXNet's Cython binding makes this call with the GIL held. The wheel has only the ctypes binding.
        library = ctypes.PyDLL(mx.libinfo.find_lib_path()[0])
        mx.base._LIB.MXImperativeInvokeEx = library.MXImperativeInvokeEx
    scenario.input = mx.nd.ones(4)
    scenario.input.wait_to_read()


def main(scenario: SimpleNamespace) -> None:
    for _ in range(CALLS):
        output = mx.nd.Custom(scenario.input, op_type="double")
        output.wait_to_read()
    assert output.asnumpy().tolist() == [2, 2, 2, 2]
