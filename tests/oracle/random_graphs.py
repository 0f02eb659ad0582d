"""Seeded random graphs, aimed at rewrites that are wrong in a corner.

Values are reused and returned at random, so fusions meet shared operands and other users, and
constants broadcast along any axes. Each bundle is compared with the unoptimised interpreter,
and with onnxruntime with its optimisations off.
"""

import argparse
import os
import random
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from oracle.common import Array, run_model, session, worst_error

MAX_ERROR = 1e-4
MAX_ELEMENTS = 30_000


@dataclass
class Value:
    name: str
    shape: tuple[int, ...]


class Graph:
    def __init__(self, seed: int) -> None:
        self.dice = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.inputs: dict[str, Array] = {}
        size = self.dice.randint(2, 9)
        # Equal dimensions are what let a mistaken axis go unnoticed by the shape rules.
        sizes = [size, size, 1, self.dice.randint(2, 20), self.dice.choice([16, 33, 40])]
        spatial = self.dice.choices(sizes[:4], k=self.dice.choice([1, 2, 2, 2]))
        self.values = [self.input((self.dice.choice([1, 1, 2]), self.dice.choice(sizes), *spatial))]

    def noise(self, shape: Sequence[int], scale: float = 1) -> Array:
        return np.asarray(self.numbers.uniform(-scale, scale, shape), np.float32)

    def input(self, shape: Sequence[int]) -> Value:
        name = f"x{len(self.inputs)}"
        self.inputs[name] = self.noise(shape)
        return Value(name, tuple(shape))

    def constant(self, array: Array) -> Value:
        name = f"c{len(self.constants)}"
        self.constants.append(onnx.numpy_helper.from_array(array, name))
        return Value(name, array.shape)

    def ints(self, items: Sequence[int]) -> Value:
        return self.constant(np.array(items, np.int64))

    def model(self, outputs: Sequence[str]) -> onnx.ModelProto:
        kind = onnx.TensorProto.FLOAT
        inputs = [helper.make_tensor_value_info(n, kind, x.shape) for n, x in self.inputs.items()]
        results = [helper.make_tensor_value_info(name, kind, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "random", inputs, results, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)

    def add(self, op: str, inputs: Sequence[Value], **attributes: object) -> Value:
        """Appends a node, and takes its shape from ONNX's own inference."""
        name = f"v{len(self.nodes)}"
        node = helper.make_node(op, [x.name for x in inputs], [name])
        node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
        self.nodes.append(node)
        inferred = onnx.shape_inference.infer_shapes(self.model([name]), strict_mode=True)
        dims = inferred.graph.output[0].type.tensor_type.shape.dim
        return Value(name, tuple(dim.dim_value for dim in dims))

    def axis(self, x: Value) -> int:
        return self.dice.randrange(len(x.shape))

    def window(self, x: Value) -> dict[str, list[int]]:
        kernel = [self.dice.randint(1, min(3, size)) for size in x.shape[2:]]
        if self.dice.random() < 0.4:
            return {"kernel_shape": [3] * len(kernel), "pads": [1] * 2 * len(kernel)}
        return {
            "kernel_shape": kernel,
            "strides": [self.dice.randint(1, 2) for _ in kernel],
            "pads": [self.dice.randrange(size) for size in kernel * 2],
        }

    def conv(self, x: Value) -> Value:
        channels = x.shape[1]
        groups = self.dice.choice([1, 1, channels, 2 if channels % 2 == 0 else 1])
        filters = self.dice.choice([channels, channels, groups * self.dice.choice([1, 3, 17])])
        window = self.window(x)
        shape = (filters, channels // groups, *window["kernel_shape"])
        weights = self.noise(shape, 2 / np.sqrt(np.prod(shape[1:])))
        operands = [x, self.constant(weights), self.constant(self.noise([filters]))]
        return self.add("Conv", operands[: self.dice.randint(2, 3)], group=groups, **window)

    def pool(self, x: Value) -> Value:
        if self.dice.random() < 0.5:
            return self.add("MaxPool", [x], **self.window(x))
        window = self.window(x)
        # With unequal pads, onnxruntime 1.24 sometimes counts too few of them, against the
        # definition and onnx.reference. tests/x86/windows.ir covers that case.
        counted = self.dice.randint(0, 1) * (len(set(window["pads"])) == 1)
        return self.add("AveragePool", [x], count_include_pad=counted, **window)

    def batch_norm(self, x: Value) -> Value:
        arrays = [self.noise([x.shape[1]]) + (2 if i == 3 else 0) for i in range(4)]
        return self.add("BatchNormalization", [x, *map(self.constant, arrays)])

    def activation(self, x: Value) -> Value:
        names = ["Relu", "Relu", "Relu", "Sigmoid", "Tanh", "HardSwish", "LeakyRelu", "Gelu", "Neg"]
        if self.dice.random() < 0.2:
            bounds = [self.constant(np.array(bound, np.float32)) for bound in (-0.5, 0.75)]
            return self.add("Clip", [x, *bounds])
        return self.add(self.dice.choice(names), [x])

    def binary(self, x: Value) -> Value:
        def broadcasts(y: Value) -> bool:
            pairs = zip(x.shape[::-1], y.shape[::-1], strict=False)
            return all(a == b or 1 in (a, b) for a, b in pairs)

        shape = [self.dice.choice([1, 1, size]) for size in x.shape][
            self.dice.choice([0, 1, 1, 2, 4]) :
        ]
        makers: list[Callable[[], Value]] = [
            lambda: self.dice.choice([y for y in self.values if broadcasts(y)]),
            lambda: self.constant(self.noise(shape)),
            lambda: self.input(shape),
        ]
        operands = [x, self.dice.choices(makers, [4, 4, 1])[0]()]
        self.dice.shuffle(operands)
        return self.add(
            self.dice.choice(["Add", "Add", "Add", "Mul", "Mul", "Sub", "Max"]), operands
        )

    def concat(self, x: Value) -> Value:
        peers = [y for y in self.values if y.shape == x.shape]
        return self.add("Concat", [x, *self.dice.choices(peers, k=2)], axis=self.axis(x))

    def transpose(self, x: Value) -> Value:
        return self.add("Transpose", [x], perm=self.dice.sample(range(len(x.shape)), len(x.shape)))

    def reshape(self, x: Value) -> Value:
        return self.add("Reshape", [x, self.ints(self.dice.sample(x.shape, len(x.shape)))])

    def pad(self, x: Value) -> Value:
        spatial = [self.dice.randint(0, 2) for _ in x.shape[2:]]
        pads = [0, int(self.dice.random() < 0.2), *spatial, 0, 0, *spatial[::-1]]
        fill = self.constant(np.array(self.dice.choice([0, 0, 0.5]), np.float32))
        mode = self.dice.choice(["constant", "constant", "edge"])
        return self.add("Pad", [x, self.ints(pads), fill], mode=mode)

    def slice(self, x: Value) -> Value:
        axis = self.axis(x)
        step = self.dice.choice([1, 2, -1])
        bounds = [self.dice.randrange(x.shape[axis]), step * 1000, axis, step]
        return self.add("Slice", [x, *(self.ints([bound]) for bound in bounds)])

    def reduce(self, x: Value) -> Value:
        if self.dice.random() < 0.4:
            return self.add("GlobalAveragePool", [x])
        if self.dice.random() < 0.4:
            return self.add("Softmax", [x], axis=self.axis(x))
        axes = sorted({self.axis(x), self.axis(x)})
        return self.add(self.dice.choice(["ReduceMean", "ReduceMax"]), [x, self.ints(axes)])

    def matmul(self, x: Value) -> Value:
        shape = (*self.dice.choice([(), x.shape[1:-2]]), x.shape[-1], self.dice.choice([1, 5, 18]))
        other = self.input(shape) if self.dice.random() < 0.3 else self.constant(self.noise(shape))
        return self.add("MatMul", [x, other])

    def resize(self, x: Value) -> Value:
        scales = np.array([1, 1, *(2 for _ in x.shape[2:])], np.float32)
        mode = self.dice.choice(["nearest", "linear"]) if len(x.shape) == 4 else "nearest"
        return self.add("Resize", [x, Value("", ()), self.constant(scales)], mode=mode)

    def grow(self) -> onnx.ModelProto:
        steps = [self.conv] * 5 + [self.binary] * 5 + [self.activation] * 3 + [self.batch_norm] * 2
        steps += [self.pool, self.concat, self.transpose, self.reshape, self.pad, self.slice]
        steps += [self.reduce, self.matmul, self.resize]
        for _ in range(self.dice.randint(3, 16)):
            x = self.values[-1] if self.dice.random() < 0.8 else self.dice.choice(self.values)
            y = self.dice.choice(steps)(x)
            if np.prod(y.shape) <= MAX_ELEMENTS:
                self.values.append(y)
        shown = [x.name for x in self.values[1:-1] if self.dice.random() < 0.15]
        return self.model([*shown, self.values[-1].name])


def check(seed: int, target: str, keep: Path) -> bool:
    graph = Graph(seed)
    model = graph.grow()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        path = scratch / "model.onnx"
        onnx.save(model, path)
        flags = ["--target", target, "--threads", 1 + seed % 2]
        try:
            found = run_model(path, graph.inputs, scratch, *flags, command="verify")
        except RuntimeError as refusal:
            fault = f"fails: {refusal}"
        else:
            error = worst_error(found, session(path, optimise=False).run(None, graph.inputs))
            fault = f"differs from onnxruntime by {error:.1e}" if error > MAX_ERROR else ""
    if fault:
        onnx.save(model, keep / f"random-{seed}.onnx")
        print(f"{keep}/random-{seed}.onnx: {fault}", flush=True)
    return not fault


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=150)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--target", default="x86")
    parser.add_argument("--keep", type=Path, default=Path(), help="where failing models go")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.count)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = sum(pool.map(lambda seed: check(seed, arguments.target, arguments.keep), seeds))
    print(f"{passed} passed, {len(seeds) - passed} failed")
    return int(passed < len(seeds))


if __name__ == "__main__":
    sys.exit(main())
