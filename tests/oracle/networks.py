"""Seeded random convolutional networks, for the suites of the accelerators."""

import argparse
import math
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from oracle.common import Array, save_inputs, session
from oracle.runtime_quantiser import quantise


class Network:
    def __init__(self, seed: int, *, ternary: bool = False) -> None:
        self.ternary = ternary
        self.random = np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        channels, side = self.pick(
            [(1, 40), (3, 40), (4, 20), (20, 24), (70, 20), (70, 20), (200, 60)]
        )
        sizes = [self.pick([1, 1, 1, 2]), channels, *self.random.integers(1, side, 2).tolist()]
        self.shapes = {"x": [sizes[0], self.between(channels // 2 + 1, channels), *sizes[2:]]}

    def pick(self, choices: list[Any]) -> Any:
        return choices[self.random.integers(len(choices))]

    def between(self, low: int, high: int) -> int:
        return int(self.random.integers(low, max(low, high) + 1))

    def constant(self, array: Any) -> str:
        array = np.asarray(array)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def normal(self, shape: list[int], spread: float, mean: float = 0) -> str:
        return self.constant(self.random.normal(mean, spread, shape))

    def model(self, outputs: list[str]) -> onnx.ModelProto:
        def declared(name: str) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(
                name, onnx.TensorProto.FLOAT, self.shapes.get(name)
            )

        graph = helper.make_graph(
            self.nodes, "g", [declared("x")], [declared(y) for y in outputs], self.constants
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        result = onnx.shape_inference.infer_shapes(
            self.model([name]), strict_mode=True
        ).graph.output[0]
        self.shapes[name] = [dim.dim_value for dim in result.type.tensor_type.shape.dim]
        return name

    def window(self, x: str, sizes: list[int], *, dilates: bool) -> dict[str, Any]:
        kernel, strides, dilations, before, after = [], [], [], [], []
        for length in self.shapes[x][2:]:
            taps = min(self.pick(sizes), length + 1)
            pads = [self.pick([taps // 2, self.between(0, taps - 1)]) for _ in range(2)]
            pads[1] = max(pads[1], taps - length - pads[0])
            fits = dilates and 2 * taps - 1 <= length
            kernel.append(taps)
            strides.append(self.pick([1, 1, 1, 2, 2, 3, min(taps, 8)]))
            dilations.append(self.pick([1, 1, 1, 2]) if fits else 1)
            before.append(pads[0])
            after.append(pads[1])
        return {
            "kernel_shape": kernel,
            "strides": strides,
            "dilations": dilations,
            "pads": before + after,
        }

    def groups_of(self, x: str) -> int:
        channels = self.shapes[x][1]
        return int(self.pick([1, 1, channels, *(g for g in (2, 3, 4) if channels % g == 0)]))


def convolution(n: Network, x: str, filters: int = 0) -> str:
    """With `filters`, it keeps the rows and columns."""
    taps = n.pick([1, 3])
    window: dict[str, Any] = {"kernel_shape": [taps] * 2, "pads": [taps // 2] * 4}
    window = window if filters else n.window(x, [1, 1, 2, 3, 3, 5, 7], dilates=True)
    groups = math.gcd(n.groups_of(x), filters)
    filters = filters or groups * n.between(1, 90 // groups)
    shape = [filters, n.shapes[x][1] // groups, *window["kernel_shape"]]
    spread = math.prod(shape[1:]) ** -0.5
    if n.ternary and n.between(0, 2):
        scales = n.random.uniform(0.7, 1.5, [filters, 1, 1, 1]) * spread
        weights = n.constant(n.random.integers(-1, 2, shape) * scales)
    else:
        weights = n.normal(shape, spread)
    return n.add("Conv", x, weights, n.normal([filters], 0.2), group=groups, **window)


def deconvolution(n: Network, x: str) -> str:
    groups = n.groups_of(x)
    strides = [n.between(1, 3 if length < 20 else 1) for length in n.shapes[x][2:]]
    kernel = [n.between(stride, stride + 2) for stride in strides]
    shape = [n.shapes[x][1], n.between(1, 40 // groups), *kernel]
    return n.add(
        "ConvTranspose",
        x,
        n.normal(shape, (shape[0] / groups) ** -0.5),
        n.normal([shape[1] * groups], 0.2),
        group=groups,
        strides=strides,
        pads=[n.between(0, (taps - 1) // 2) for taps in kernel * 2],
        output_padding=[n.between(0, stride - 1) for stride in strides],
    )


def pool(n: Network, x: str) -> str:
    op = n.pick(["MaxPool", "AveragePool"])
    window = n.window(x, [2, 2, 3, 3, 3, 5, 8, 9, 13], dilates=False)
    del window["dilations"]
    return n.add(
        op, x, **window, **({"count_include_pad": n.between(0, 1)} if op != "MaxPool" else {})
    )


def activation(n: Network, x: str) -> str:
    op = n.pick(
        [
            "Relu",
            "Relu",
            "Sigmoid",
            "Tanh",
            "LeakyRelu",
            "HardSwish",
            "Elu",
            "Clip",
            "PRelu",
            "Silu",
        ]
    )
    if op == "Clip":
        return n.add(op, x, n.constant(n.pick([0.0, -1.0])), n.constant(1.5))
    if op == "PRelu":
        return n.add(op, x, n.normal([n.shapes[x][1], 1, 1], 0.3))
    return n.add("Mul", x, n.add("Sigmoid", x)) if op == "Silu" else n.add(op, x)


def normalisation(n: Network, x: str) -> str:
    if n.between(0, 1):
        return n.add("LRN", x, size=n.pick([3, 5, 9]), alpha=n.pick([1e-4, 0.1, 1.0]))
    if not n.between(0, 2):
        return n.add(n.pick(["Add", "Mul"]), x, n.normal(n.shapes[x][n.between(1, 3) :], 0.3, 1))
    terms = [n.normal([n.shapes[x][1]], 0.15, mean) for mean in (1, 0, 0, 1)]
    return n.add("BatchNormalization", x, *terms)


def residual(n: Network, x: str) -> str:
    sides = [x, convolution(n, x, n.shapes[x][1])]
    sides[1] = n.pick([sides[1], sides[1], None]) or activation(n, sides[1])
    return n.add(n.pick(["Add", "Add", "Sub", "Mul"]), *sides[:: n.pick([1, -1])])


def excitation(n: Network, x: str) -> str:
    gate = convolution(n, n.add("GlobalAveragePool", x), n.shapes[x][1])
    return n.add("Mul", x, n.add("Sigmoid", gate))


def concatenation(n: Network, x: str) -> str:
    axis = n.pick([1, 1, 1, 2, 3])
    parts = [
        convolution(n, x, n.pick([8, 32, n.between(1, 40)]) if axis == 1 else n.shapes[x][1])
        for _ in range(n.between(1, 2))
    ]
    parts.insert(n.between(0, len(parts)), x)
    return n.add("Concat", *parts, axis=axis)


def slicing(n: Network, x: str) -> str:
    axis = n.pick([1, 1, 2, 3])
    length = n.shapes[x][axis]
    start = n.between(0, length // 2)
    bounds = [start, n.between(start + 1 + length // 3, length), axis, n.pick([1, 1, 2])]
    return n.add("Slice", x, *(n.constant([bound]) for bound in bounds))


def shuffle(n: Network, x: str) -> str:
    batch, channels, *plane = n.shapes[x]
    groups = n.groups_of(x)
    split = n.add("Reshape", x, n.constant([batch, groups, channels // groups, *plane]))
    return n.add(
        "Reshape", n.add("Transpose", split, perm=[0, 2, 1, 3, 4]), n.constant(n.shapes[x])
    )


def enlargement(n: Network, x: str) -> str:
    if max(n.shapes[x][2:]) > 30 or not n.between(0, 2):
        return n.add("Pad", x, n.constant([0, n.between(0, 3), 1, 2, 0, 0, 0, n.between(0, 2)]))
    if n.shapes[x][1] % 4 == 0:
        return n.add("DepthToSpace", x, blocksize=2, mode=n.pick(["DCR", "CRD"]))
    return n.add("Resize", x, "", n.constant([1.0, 1.0, n.between(1, 3), 2]))


def classifier(n: Network, x: str) -> str:
    if math.prod(n.shapes[x][1:]) > 20000 or n.between(0, 1):
        x = n.add(n.pick(["GlobalAveragePool", "GlobalMaxPool"]), x)
    x = n.add("Flatten", x)
    depth, classes = n.shapes[x][1], n.between(8, 40)
    x = n.add(
        "Gemm", x, n.normal([classes, depth], depth**-0.5), n.normal([classes], 0.2), transB=1
    )
    return n.add("Softmax", x) if n.between(0, 1) else x


Layer = Callable[[Network, str], str]
LAYERS: list[Layer] = [
    *[convolution, activation, residual, pool] * 2,
    *[deconvolution, normalisation, excitation, concatenation, slicing, shuffle, enlargement],
]


def random_network(n: Network, layers: list[Layer], most: int) -> tuple[onnx.ModelProto, Array]:
    x = convolution(n, "x") if n.between(0, 3) else "x"
    made = [x := n.pick(layers)(n, x) for _ in range(n.between(1, most))]
    last = n.pick([classifier, convolution, convolution])(n, x)
    outputs = [last, *([] if n.between(0, 2) else [n.pick(made)])]
    return n.model(outputs), n.random.normal(0.2, 1, n.shapes["x"]).astype(np.float32)


def save_case(model: onnx.ModelProto, x: Array, folder: Path) -> tuple[Path, Path]:
    """The model's file, and a folder with its input and onnxruntime's outputs."""
    path, data = folder / "model.onnx", folder / "data"
    save_inputs(data, {"x": x})
    onnx.save(model, path)
    for number, y in enumerate(session(path, optimise=False).run(None, {"x": x})):
        onnx.save_tensor(numpy_helper.from_array(y), str(data / f"output_{number}.pb"))
    return path, data


def as_qdq(path: Path, x: Array, *, signed: bool) -> Path:
    # onnxruntime cannot give a grouped ConvTranspose a scale for each channel.
    each = all(node.op_type != "ConvTranspose" for node in onnx.load(path).graph.node)
    signs = "QInt8" if signed else "QUInt8"
    return quantise(
        path, path.with_name("qdq.onnx"), [{"x": x}], activations=signs, per_channel=each
    )


def worst_snr(result: dict[str, Any]) -> float:
    figures = [output["comparison"]["snr_db"] for output in result["outputs"]]
    return float(min(math.inf if figure is None else figure for figure in figures))


def check_seeds(target: str, check: Callable[[int, Path], str], count: int) -> int:
    """A suite's main function. `check` says what is wrong with a seed's network, or nothing."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=count)
    parser.add_argument("--keep", type=Path, help="a folder for each seed's model and bundle")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.count)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as threads:
        folder = arguments.keep or Path(scratch)
        faults = list(threads.map(lambda seed: check(seed, folder / str(seed)), seeds))
    for seed, fault in zip(seeds, faults, strict=True):
        if fault:
            print(f"seed {seed}, {fault}")
    print(f"{target}: {faults.count('')} of {len(faults)} random networks pass")
    return any(faults)
