"""Caffe's classic networks as ONNX, at batch 1, with seeded random weights.

Each layer is fitted to the activations of a few pictures as it is added, as training would leave
it. Otherwise the output of a deep random network hardly depends on its input.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from oracle.common import Array

INPUT = "data"
CLASSES = 1000
FITTING_PICTURES = 8
# Most units stay active. With a mean of 0, each layer would amplify rounding noise by a fifth.
MEAN = 0.8
BRANCH_GAIN = 0.3
# Caffe's LRN constants suit activations of this size, and leave those near 1 as they are.
LRN_GAIN = 32.0


def pictures(count: int, side: int, seed: int) -> Array:
    """Noise with a photograph's 1/f spectrum. All have one contrast, so that a few calibrate."""
    random = np.random.default_rng(seed)
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side)) + 1 / side
    grey, colour = (random.normal(size=(count, c, side, side)) for c in (1, 3))
    smooth = np.fft.irfft2(np.fft.rfft2(grey + colour / 2) / frequency, (side, side))
    smooth /= smooth.std((1, 2, 3), keepdims=True)
    return np.clip(smooth + random.normal(0, 0.1, (count, 3, 1, 1)), -2, 2).astype(np.float32)


def model_of(graph: onnx.GraphProto) -> onnx.ModelProto:
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])


class Builder:
    """A growing graph, and every tensor's value on the fitting pictures."""

    def __init__(self, side: int) -> None:
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[str] = []
        self.values = {INPUT: pictures(FITTING_PICTURES, side, seed=1)}

    def channels(self, x: str) -> int:
        return int(self.values[x].shape[1])

    def constant(self, value: Array, dtype: type = np.float32) -> str:
        self.constants.append(f"constant{len(self.constants)}")
        self.values[self.constants[-1]] = value.astype(dtype)
        return self.constants[-1]

    def evaluate(self, op: str, operands: list[Array], **attributes: Any) -> Array:
        feeds = {f"x{i}": operand for i, operand in enumerate(operands)}
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), None)
            for name, x in feeds.items()
        ]
        node = helper.make_node(op, list(feeds), ["y"], **attributes)
        graph = helper.make_graph([node], op, inputs, [onnx.ValueInfoProto(name="y")])
        session = onnxruntime.InferenceSession(model_of(graph).SerializeToString())
        return np.asarray(session.run(None, feeds)[0])

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        self.values[name] = self.evaluate(op, [self.values[x] for x in inputs], **attributes)
        return name

    def fitted(self, op: str, x: str, weights: Array, gain: float, mean: float, **rest: Any) -> str:
        """A layer with a bias, whose channels are near `gain` * (`mean` ± 1)."""
        raw = self.evaluate(op, [self.values[x], weights], **rest)
        centre = raw.mean((0, *range(2, raw.ndim)), keepdims=True)
        scale = gain / (raw - centre).std()
        bias = gain * mean - scale * centre.ravel()
        return self.add(op, x, self.constant(weights * scale), self.constant(bias), **rest)

    def kernels(self, x: str, count: int, size: int, group: int) -> Array:
        shape = (count, self.channels(x) // group, size, size)
        weights = self.random.standard_normal(shape, np.float32)
        if shape[1] == 1:
            # A depthwise kernel that cancels a smooth input would pass on only the noise.
            weights += self.random.choice([-1, 1], (count, 1, 1, 1))
        return np.asarray(weights * np.sqrt(2 / weights[0].size), np.float32)

    def conv_relu(
        self, x: str, count: int, size: int, *, group: int = 1, gain: float = 1, **shape: int
    ) -> str:
        weights = self.kernels(x, count, size, group)
        attributes = window(size, **shape) | {"group": group}
        return self.add("Relu", self.fitted("Conv", x, weights, gain, MEAN, **attributes))

    def conv_norm(
        self, x: str, count: int, size: int, *, stride: int = 1, group: int = 1, gain: float = 1
    ) -> str:
        weights = self.constant(self.kernels(x, count, size, group))
        x = self.add("Conv", x, weights, group=group, **window(size, stride))
        scale = gain * self.random.uniform(0.8, 1.2, count)
        shift = gain * self.random.normal(MEAN, 0.1, count)
        statistics = self.values[x].mean((0, 2, 3)), self.values[x].var((0, 2, 3))
        return self.add("BatchNormalization", x, *map(self.constant, (scale, shift, *statistics)))

    def conv_norm_relu(self, x: str, count: int, size: int, stride: int = 1, group: int = 1) -> str:
        return self.add("Relu", self.conv_norm(x, count, size, stride=stride, group=group))

    def dense(self, x: str, count: int, mean: float = 0) -> str:
        if self.values[x].ndim > 2:
            x = self.add("Flatten", x)
        weights = self.random.standard_normal((count, self.channels(x)), np.float32)
        return self.fitted("Gemm", x, weights, 1, mean, transB=1)

    def max_pool(self, x: str) -> str:
        return self.add("MaxPool", x, ceil_mode=1, **window(3, 2, 0))

    def lrn(self, x: str) -> str:
        return self.add("LRN", x, size=5, alpha=1e-4, beta=0.75)

    def classifier(self, x: str) -> str:
        return self.dense(self.add("AveragePool", x, **window(7, 1, 0)), CLASSES)

    def shuffle(self, x: str, groups: int) -> str:
        _, channels, *plane = self.values[x].shape
        # A 0 copies the batch size, which is not 1 while fitting.
        split, joined = [0, groups, channels // groups, *plane], [0, channels, *plane]
        x = self.add("Reshape", x, self.constant(np.array(split), np.int64))
        x = self.add("Transpose", x, perm=[0, 2, 1, 3, 4])
        return self.add("Reshape", x, self.constant(np.array(joined), np.int64))

    def model(self, name: str, output: str) -> onnx.ModelProto:
        inputs, outputs = (
            [helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, self.values[x][:1].shape)]
            for x in (INPUT, output)
        )
        constants = [numpy_helper.from_array(self.values[x], x) for x in self.constants]
        return model_of(helper.make_graph(self.nodes, name, inputs, outputs, constants))


def window(size: int, stride: int = 1, pad: int | None = None) -> dict[str, Any]:
    pads = [size // 2 if pad is None else pad] * 4
    return {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": pads}


def alexnet(b: Builder) -> str:
    x = b.max_pool(b.lrn(b.conv_relu(INPUT, 96, 11, stride=4, pad=0, gain=LRN_GAIN)))
    x = b.max_pool(b.lrn(b.conv_relu(x, 256, 5, group=2, gain=LRN_GAIN)))
    for count, group in (384, 1), (384, 2), (256, 2):
        x = b.conv_relu(x, count, 3, group=group)
    x = b.max_pool(x)
    for _ in range(2):
        x = b.add("Relu", b.dense(x, 4096, MEAN))
    return b.dense(x, CLASSES)


def resnet(b: Builder, depths: list[int], *, bottleneck: bool) -> str:
    """As first published: the stride is on a block's first layer, and every stage projects."""
    x = b.max_pool(b.conv_norm_relu(INPUT, 64, 7, 2))
    for stage, depth in enumerate(depths):
        width = 64 << stage
        count, size = (4 * width, 1) if bottleneck else (width, 3)
        for block in range(depth):
            stride = 2 if stage and not block else 1
            shortcut = x if block else b.conv_norm(x, count, 1, stride=stride)
            x = b.conv_norm_relu(x, width, size, stride)
            if bottleneck:
                x = b.conv_norm_relu(x, width, 3)
            x = b.add("Relu", b.add("Add", shortcut, b.conv_norm(x, count, size, gain=BRANCH_GAIN)))
    return b.classifier(x)


# By stage, the kernels of: 1x1, before 3x3, 3x3, before 5x5, 5x5, after pooling.
INCEPTIONS = [
    [(64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)],
    [
        (192, 96, 208, 16, 48, 64),
        (160, 112, 224, 24, 64, 64),
        (128, 128, 256, 24, 64, 64),
        (112, 144, 288, 32, 64, 64),
        (256, 160, 320, 32, 128, 128),
    ],
    [(256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)],
]


def googlenet(b: Builder) -> str:
    x = b.lrn(b.max_pool(b.conv_relu(INPUT, 64, 7, stride=2, gain=LRN_GAIN)))
    x = b.lrn(b.conv_relu(b.conv_relu(x, 64, 1), 192, 3, gain=LRN_GAIN))
    for stage in INCEPTIONS:
        x = b.max_pool(x)
        for one, before_three, three, before_five, five, pooled in stage:
            branches = [
                b.conv_relu(x, one, 1),
                b.conv_relu(b.conv_relu(x, before_three, 1), three, 3),
                b.conv_relu(b.conv_relu(x, before_five, 1), five, 5),
                b.conv_relu(b.add("MaxPool", x, **window(3)), pooled, 1),
            ]
            x = b.add("Concat", *branches, axis=1)
    return b.classifier(x)


def squeezenet(b: Builder) -> str:
    x = b.conv_relu(INPUT, 64, 3, stride=2, pad=0)
    for stage in [16, 16], [32, 32], [48, 48, 64, 64]:
        x = b.max_pool(x)
        for width in stage:
            x = b.conv_relu(x, width, 1)
            x = b.add("Concat", *(b.conv_relu(x, 4 * width, size) for size in (1, 3)), axis=1)
    return b.add("Flatten", b.add("GlobalAveragePool", b.conv_relu(x, CLASSES, 1, gain=8)))


def shufflenet(b: Builder) -> str:
    groups = 3
    x = b.add("MaxPool", b.conv_norm_relu(INPUT, 24, 3, 2), **window(3, 2))
    for stage, depth in enumerate([4, 8, 4]):
        count = 240 << stage
        width = count // 4
        for block in range(depth):
            y = b.conv_norm_relu(x, width, 1, group=groups if stage or block else 1)
            y = b.conv_norm(b.shuffle(y, groups), width, 3, stride=1 if block else 2, group=width)
            if block:
                x = b.add("Add", x, b.conv_norm(y, count, 1, group=groups, gain=BRANCH_GAIN))
            else:
                y = b.conv_norm(y, count - b.channels(x), 1, group=groups)
                x = b.add("Concat", y, b.add("AveragePool", x, **window(3, 2)), axis=1)
            x = b.add("Relu", x)
    return b.classifier(x)


def mobilenet(b: Builder) -> str:
    x = b.conv_norm_relu(INPUT, 32, 3, 2)
    for stage, depth in enumerate([1, 2, 2, 6, 2]):
        for block in range(depth):
            channels = b.channels(x)
            x = b.conv_norm_relu(x, channels, 3, 2 if stage and not block else 1, channels)
            x = b.conv_norm_relu(x, 64 << stage, 1)
    return b.classifier(x)


# The input's side, and the layers up to the logits.
NETWORKS: dict[str, tuple[int, Callable[[Builder], str]]] = {
    "alexnet": (227, alexnet),
    "resnet18": (224, lambda b: resnet(b, [2, 2, 2, 2], bottleneck=False)),
    "resnet50": (224, lambda b: resnet(b, [3, 4, 6, 3], bottleneck=True)),
    "googlenet": (224, googlenet),
    "squeezenet": (227, squeezenet),
    "shufflenet": (224, shufflenet),
    "mobilenet": (224, mobilenet),
}


def network(name: str, *, softmax: bool = True) -> onnx.ModelProto:
    side, layers = NETWORKS[name]
    builder = Builder(side)
    logits = layers(builder)
    return builder.model(name, builder.add("Softmax", logits) if softmax else logits)


def samples(name: str, count: int) -> list[Array]:
    """Inputs of batch 1, other than those that the network was fitted to."""
    side, _ = NETWORKS[name]
    return [pictures(1, side, seed=2 + number) for number in range(count)]
