"""Random arithmetic on bytes and whole weights, in models that are not quantised.

onncc may compute these with integers only where that changes nothing, so every result must equal
onnxruntime's. Those that end as a layer of integers held in floats must also be integer code.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

from oracle.common import Array, onncc, run_model, session
from oracle.quantised import Network

SHAPE = (1, 2, 24, 24)
FLOAT, INT32 = onnx.TensorProto.FLOAT, onnx.TensorProto.INT32
FACTORS = (2, 3, -5, 7, 100003, 0.5, 0.25, 0.1, 0.7, 1 / 3, 1.5)
DIVISORS = (2, 3, -3, 6, 7, 10, 16, 49, 255, 1000, 0.3)
ADDENDS = (1, -300, 0.5, 0.1, -1e-10, 1.5 * 2**23, 2**30, 2**53)


class Chain(Network):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.is_layer = seed % 3 == 0

    def with_number(self, op: str, x: str, number: float, dtype: type = np.float32) -> str:
        return self.node(op, x, self.constant(np.array(number, dtype)))

    def rounding(self, x: str, *kinds: str) -> str:
        kind = self.pick(*kinds)
        if kind == "Cast":
            return self.node("Cast", self.node("Cast", x, to=onnx.TensorProto.INT64), to=FLOAT)
        return self.node(kind, x)

    def clip(self, x: str, low: float, high: float) -> str:
        return self.node("Clip", x, *(self.constant(np.array(b, np.float32)) for b in (low, high)))

    def product(self, x: str) -> str:
        weights = self.numbers.integers(-9, 10, (2, 2, 1, 1)).astype(np.float32)
        return self.node("Conv", x, self.constant(weights))

    def step(self, x: str) -> str:
        kind = self.pick("Mul", "Div", "Div", "Add", "there and back", "round", "Relu", "wrap")
        if kind in ("Mul", "Div", "Add"):
            numbers = {"Mul": FACTORS, "Div": DIVISORS, "Add": ADDENDS[:-2]}[kind]
            return self.with_number(kind, x, self.pick(*numbers))
        if kind == "there and back":
            addend = self.pick(*ADDENDS)
            return self.with_number("Sub", self.with_number("Add", x, addend), addend)
        if kind == "wrap":
            x = self.node("Cast", self.clip(x, -(2**20), 2**20), to=INT32)
            return self.node("Cast", self.with_number("Mul", x, 2**22 + 1, np.int32), to=FLOAT)
        return self.rounding(x, "Floor", "Round", "Cast") if kind == "round" else self.node(kind, x)

    def layer(self, x: str) -> str:
        x = self.with_number("Mul", x, self.pick(1, 3, -7, 1001))
        x = self.with_number("Add", x, self.pick(0, 5, -3000))
        x = self.with_number("Div", x, self.pick(3, 6, 7, 16, 49, 255, 1000, 4095))
        x = self.rounding(x, "Floor", "Cast")
        return self.clip(x, *self.pick((0, 255), (-128, 127)))

    def model(self) -> onnx.ModelProto:
        x = self.product(self.node("Cast", "x", to=FLOAT))
        if self.is_layer:
            x = self.node("Cast", self.product(self.layer(x)), to=INT32)
        else:
            if self.pick(True, False, False):
                x = self.node("AveragePool", x, kernel_shape=self.pick([2, 2], [3, 3], [2, 3]))
            for _ in range(self.pick(1, 2, 3)):
                x = self.step(x)
            x = self.rounding(x, "Floor", "Round", "Cast")
        tensor = onnx.helper.make_tensor_value_info
        result = tensor(x, INT32 if self.is_layer else FLOAT, None)
        return self.finished(tensor("x", onnx.TensorProto.UINT8, SHAPE), result)


def float_layers(model: Path, scratch: Path) -> list[str]:
    onncc("submit", model, "-t", "reference", "-o", scratch / "bundle")
    layers = json.loads((scratch / "bundle" / "report.json").read_text())["layers"]
    return [x["name"] for x in layers if x["op"] in ("floor", "add", "mul")]


def try_seed(seed: int, scratch: Path) -> str | None:
    chain = Chain(seed)
    model = scratch / "model.onnx"
    onnx.save(chain.model(), model)
    inputs: dict[str, Array] = {"x": chain.numbers.integers(0, 256, SHAPE, np.uint8)}
    expected = session(model, optimise=False).run(None, inputs)[0]
    found = run_model(model, inputs, scratch, "-t", "reference")[0]
    if not np.array_equal(found, expected):
        steps = " ".join(node.op_type for node in chain.nodes)
        return f"{np.count_nonzero(found != expected)} results differ after {steps}"
    floats = float_layers(model, scratch) if chain.is_layer else []
    return f"still floats: {floats}" if floats else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first", type=int, default=0)
    arguments = parser.parse_args()
    failed = 0
    for seed in range(arguments.first, arguments.first + arguments.seeds):
        with tempfile.TemporaryDirectory() as scratch:
            fault = try_seed(seed, Path(scratch))
        if fault:
            print(f"seed {seed}: {fault}", flush=True)
            failed += 1
    print(f"integer chains: {arguments.seeds} seeds, {failed} faults")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
