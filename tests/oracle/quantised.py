"""Small random networks, quantised by onnxruntime in each of its dialects and by onncc itself.

onnxruntime's results are the oracle for the first, and `verify` must also find every layer within
one step. No model may be left with a float convolution or product, and every target, split or not,
must give the interpreter's integers.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from oracle.common import Array, complaints, onncc, run_model, save_inputs, session
from oracle.runtime_quantiser import quantise

MIN_SNR_DB = {"theirs": 20, "ours": 12}


class Network:
    def __init__(self, seed: int) -> None:
        self.numbers = np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.channels = self.pick(1, 3, 4, 8)
        self.shape = [self.pick(1, 1, 2), self.channels, self.pick(9, 16, 23), self.pick(8, 13)]

    def pick(self, *choices: Any) -> Any:
        return choices[self.numbers.integers(len(choices))]

    def constant(self, array: Array) -> str:
        self.constants.append(onnx.numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def weights(self, *shape: int) -> str:
        spread = np.sqrt(2 / np.prod(shape[1:])) if len(shape) > 1 else 0.2
        return self.constant(self.numbers.normal(0, spread, shape).astype(np.float32))

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"t{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(op, inputs, [name], f"{op}_{name}", **attributes))
        return name

    def conv(self, x: str, filters: int, size: int, group: int = 1, **attributes: Any) -> str:
        operands = self.weights(filters, self.channels // group, size, size), self.weights(filters)
        reach = (size - 1) * attributes.get("dilations", [1])[0]
        pads = [reach // 2] * 2 + [reach - reach // 2] * 2
        return self.node("Conv", x, *operands, group=group, pads=pads, **attributes)

    def activation(self, x: str) -> str:
        kind = self.pick("Relu", "Relu", "Clip", "Sigmoid", "Tanh", "LeakyRelu", "HardSwish", "Mul")
        if kind == "Clip":
            return self.node(kind, x, *(self.constant(np.array(b, np.float32)) for b in (0, 6)))
        return self.node(kind, x, self.node("Sigmoid", x)) if kind == "Mul" else self.node(kind, x)

    def plain(self, x: str) -> str:
        filters = self.pick(4, 5, 8, 18)
        steps = self.pick({}, {"strides": [2, 2]}, {"dilations": [2, 2]}, {"strides": [1, 2]})
        x = self.conv(x, filters, self.pick(1, 2, 3, 5), **steps)
        self.channels = filters
        return self.activation(x)

    def grouped(self, x: str) -> str:
        group = self.pick(self.channels, 2 - self.channels % 2)
        return self.activation(self.conv(x, self.channels, 3, group))

    def residual(self, x: str) -> str:
        branch = self.conv(self.grouped(x), self.channels, self.pick(1, 3))
        return self.node("Relu", self.node("Add", x, branch))

    def joined(self, x: str) -> str:
        branch = self.activation(self.conv(x, 4, 3))
        self.channels += 4
        return self.node("Concat", x, branch, axis=1)

    def pooled(self, x: str) -> str:
        window = {
            "kernel_shape": [3, 3],
            "pads": [1, 1, 1, 1],
            "strides": self.pick([1, 1], [2, 2]),
        }
        return self.node(self.pick("MaxPool", "AveragePool"), x, **window)

    def excited(self, x: str) -> str:
        gate = self.conv(self.node("GlobalAveragePool", x), self.channels, 1)
        return self.node("Mul", x, self.node("Sigmoid", gate))

    def model(self) -> onnx.ModelProto:
        blocks: list[Callable[[str], str]] = [self.plain, self.grouped, self.residual]
        blocks += [self.joined, self.pooled, self.excited]
        x = self.plain("x")
        for _ in range(4):
            x = self.pick(*blocks)(x)
        x = self.conv(x, 6, 1)
        if self.pick(True, False):
            x = self.node("Flatten", self.node("GlobalAveragePool", x))
            x = self.node("Gemm", x, self.weights(10, 6), self.weights(10), transB=1)
            x = self.pick(x, x, None) or self.node("Softmax", x)
        tensor = onnx.helper.make_tensor_value_info
        return self.finished(tensor("x", 1, self.shape), tensor(x, 1, None))

    def finished(self, x: onnx.ValueInfoProto, y: onnx.ValueInfoProto) -> onnx.ModelProto:
        graph = onnx.helper.make_graph(self.nodes, "random", [x], [y], self.constants)
        opsets = [onnx.helper.make_opsetid("", 17)]
        return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8)


def float_products(bundle: Path) -> list[str]:
    layers = json.loads((bundle / "report.json").read_text())["layers"]
    return [x["name"] for x in layers if x["macs"] and x["op"] != "packed_conv"]


def check(model: Path, data: Path, least: int, scratch: Path, *flags: object) -> str | None:
    inputs = {"x": onnx.numpy_helper.to_array(onnx.load_tensor(str(data / "input_0.pb")))}
    reference = run_model(model, inputs, scratch / "reference", "-t", "reference", *flags)
    for target in (["x86"], ["c"], ["c", "--optimize", "memory"]):
        common = (model, "-t", *target, *flags)
        result = onncc("verify", *common, "--data", data, "--min-snr", least, "-o", scratch / "b")
        if result["exit"] != 0:
            return f"{' '.join(target)}: {complaints(result)}"
    if float_products(scratch / "b"):
        return f"not packed: {float_products(scratch / 'b')}"
    found = run_model(scratch / "b", inputs, scratch / "split")
    return None if np.array_equal(found, reference) else "c differs from reference"


def try_seed(seed: int, scratch: Path) -> list[str]:
    network = Network(seed)
    model = scratch / "float.onnx"
    onnx.save(network.model(), model)
    samples = network.numbers.standard_normal((8, *network.shape), np.float32)
    np.save(scratch / "samples.npy", samples)
    dialect = network.pick("QDQ", "QOperator")
    # Without VNNI, onnxruntime's QOperator kernels saturate on u8 by full i8.
    theirs = quantise(
        model,
        scratch / "theirs.onnx",
        ({"x": sample} for sample in samples),
        dialect=dialect,
        activations=network.pick("QUInt8", "QInt8") if dialect == "QDQ" else "QUInt8",
        per_channel=network.pick(True, False),
        reduce_range=dialect == "QOperator",
    )
    faults = []
    ours = ("--quantize", "int8", "--calibration", scratch / "samples.npy")
    ours += network.pick((), ("--integer-io",))
    for name, subject, flags in (("theirs", theirs, ()), ("ours", model, ours)):
        data = scratch / name
        save_inputs(data, {"x": samples[0]})
        expected = session(subject, optimise=False).run(None, {"x": samples[0]})[0]
        onnx.save_tensor(onnx.numpy_helper.from_array(expected), str(data / "output_0.pb"))
        fault = check(subject, data, MIN_SNR_DB[name], scratch, *flags)
        faults += [f"seed {seed}, {dialect if name == 'theirs' else name}: {fault}"] * bool(fault)
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=16)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder for each seed's files")
    arguments = parser.parse_args()
    failed = 0
    for seed in range(arguments.first, arguments.first + arguments.seeds):
        with tempfile.TemporaryDirectory() as temporary:
            scratch = arguments.keep / str(seed) if arguments.keep else Path(temporary)
            scratch.mkdir(parents=True, exist_ok=True)
            for fault in try_seed(seed, scratch):
                print(fault, flush=True)
                failed += 1
    print(f"quantised networks: {arguments.seeds} seeds, {failed} faults")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
