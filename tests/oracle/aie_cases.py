"""One convolution or matrix product of any type, as IR text, with its result by numpy.

ONNX has no convolution of 16 or 32 bits, so no other runtime could give that.
"""

import itertools
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from oracle.common import Array, Result, onncc

TYPES: dict[str, Any] = {
    "i8": np.int8,
    "u8": np.uint8,
    "i16": np.int16,
    "u16": np.uint16,
    "i32": np.int32,
    "i64": np.int64,
    "f32": np.float32,
}


@dataclass(frozen=True)
class Rescaling:
    to: str
    shift: int
    most_multiplier: int = 1
    rounding: str = "down"
    zero: int = 0
    rectifies: bool = False


@dataclass(frozen=True)
class Case:
    """With a window of None, it is a product of `size[0]` rows and a matrix."""

    channels: int
    filters: int
    size: tuple[int, ...]
    window: tuple[int, ...] | None
    types: tuple[str, str, str]  # of the input, the weights and the sums
    groups: int = 1
    images: int = 1
    stride: int = 1
    dilation: int = 1
    padding: int = 0
    zero: int = 0
    most_input: int = 2**31 - 1
    most_weight: int = 127
    has_bias: bool = False
    rescaling: Rescaling | None = None


def constant(name: str, dtype: str, numbers: Array) -> str:
    dims = ",".join(map(str, numbers.shape))
    return f"%{name} = const {dtype}[{dims}] {numbers.ravel().tolist()}"


def random_array(rng: np.random.Generator, dtype: str, shape: list[int], most: int) -> Array:
    if dtype == "f32":
        return rng.uniform(-1, 1, shape).astype(np.float32)
    limits = np.iinfo(TYPES[dtype])
    numbers = rng.integers(max(limits.min, -most - 1), min(limits.max, most), shape, endpoint=True)
    return numbers.astype(TYPES[dtype])


def convolve(case: Case, x: Array, weights: Array) -> Array:
    window = weights.shape[2:]
    x = np.pad(x, [(0, 0), (0, 0), *[(case.padding, case.padding)] * len(window)])
    reach = [(taps - 1) * case.dilation for taps in window]
    x = x.reshape(case.images, case.groups, -1, *x.shape[2:])
    weights = weights.reshape(case.groups, -1, *weights.shape[1:])
    sums: Any = 0
    for tap in itertools.product(*map(range, window)):
        taken = [
            slice(t * case.dilation, length - far + t * case.dilation, case.stride)
            for t, length, far in zip(tap, x.shape[3:], reach, strict=True)
        ]
        pixels: Any = (..., *taken)
        point: Any = (..., *tap)
        sums = sums + np.einsum("ngc...,gfc->ngf...", x[pixels], weights[point])
    return np.asarray(sums.reshape(case.images, case.filters, *sums.shape[3:]))


def rescale(r: Rescaling, sums: Array, rng: np.random.Generator, lines: list[str]) -> Array:
    shape = [sums.shape[1], *[1] * (sums.ndim - 2)]
    multipliers = rng.integers(-(-r.most_multiplier // 2), r.most_multiplier + 1, shape)
    offsets = rng.integers(-(2**r.shift), 2**r.shift, shape) * (r.most_multiplier > 1)
    limits = np.iinfo(TYPES[r.to])
    low = r.zero if r.rectifies else limits.min
    lines += [
        constant("m", "i32", multipliers),
        constant("o", "i64", offsets),
        constant("s", "u8", np.array(r.shift)),
        f'%y = requantise %sums, %m, %o, %s {{to = "{r.to}", rounding = "{r.rounding}", '
        f"zero = {r.zero}, min = {low}, max = {limits.max}}}",
    ]
    scaled = sums.astype(np.int64) * multipliers + offsets
    below, rest, half = scaled >> r.shift, scaled % 2**r.shift, 2**r.shift / 2
    tie_rises = {"half_up": True, "half_even": below % 2 == 1, "half_away": scaled > 0}
    if r.rounding != "down":
        below = below + ((rest > half) | ((rest == half) & tie_rises[r.rounding]))
    return np.asarray(np.clip(below + r.zero, low, limits.max).astype(TYPES[r.to]))


def build(case: Case, rng: np.random.Generator) -> tuple[Array, Array, list[str]]:
    """Its input %x, its result %y, and the lines between them."""
    data_type, weight_type, sum_type = case.types
    exact = np.float64 if data_type == "f32" else np.int64
    zero = f"zero = {case.zero}, " if case.zero else ""
    sums_name = "%sums" if case.rescaling else "%y"
    if case.window is None:
        x = random_array(rng, data_type, [case.size[0], case.channels], case.most_input)
        weights = random_array(rng, weight_type, [case.channels, case.filters], case.most_weight)
        sums = (x.astype(exact) - case.zero) @ weights.astype(exact)
        lines = [f'{sums_name} = matmul %x, %w {{{zero}to = "{sum_type}"}}']
    else:
        x = random_array(rng, data_type, [case.images, case.channels, *case.size], case.most_input)
        shape = [case.filters, case.channels // case.groups, *case.window]
        weights = random_array(rng, weight_type, shape, case.most_weight)
        bias = random_array(rng, sum_type, [case.filters], 5000) * case.has_bias
        sums = convolve(case, x.astype(exact) - case.zero, weights.astype(exact))
        sums += bias.reshape(-1, *[1] * len(case.window))
        lists = {"strides": case.stride, "dilations": case.dilation}
        lists |= {"before": case.padding, "after": case.padding}
        axes = ", ".join(f"{key} = {[n] * len(case.window)}" for key, n in lists.items())
        lines = [
            constant("b", sum_type, bias),
            f"{sums_name} = conv %x, %w, %b {{{zero}groups = {case.groups}, {axes}}}",
        ]
    y = sums.astype(TYPES[sum_type])
    if case.rescaling and data_type == "f32":
        lines.append("%y = clamp %sums {min = 0.0, max = 1.5}")
        y = y.clip(0, 1.5)
    elif case.rescaling:
        y = rescale(case.rescaling, y, rng, lines)
    return x, y, [constant("w", weight_type, weights), *lines]


def write_cases(cases: list[Case], folder: Path, seed: int = 0) -> None:
    """Writes model.ir, with the cases side by side, and their inputs and results in data/."""
    rng = np.random.default_rng(seed)
    (folder / "data").mkdir(parents=True, exist_ok=True)
    inputs, lines = [], []
    for i, case in enumerate(cases):
        x, y, own = build(case, rng)
        np.save(folder / "data" / f"x{i}.npy", x)
        np.save(folder / "data" / f"y{i}.npy", y)
        inputs.append(f"%x{i}: {case.types[0]}[{','.join(map(str, x.shape))}]")
        lines += [re.sub(r"%(\w+)", rf"%\g<1>{i}", line) for line in own]
    results = ", ".join(f'%y{i} as "y{i}"' for i in range(len(cases)))
    text = [f"onncc-ir 1 graph({', '.join(inputs)}) {{", *lines, f"return {results} }}"]
    (folder / "model.ir").write_text("\n".join(text))


def simulate(model: Path, data: Path, folder: Path, *flags: object) -> Result:
    """`verify`'s result, with the bundle's "report" and the simulator's "kernels" if it passed."""
    profile = folder / "profile.json"
    profile.unlink(missing_ok=True)
    command = ["verify", model, "-t", "aie", "--data", data, "-o", folder / "bundle", *flags]
    found = onncc(*command, environment={"ONNCC_AIE_PROFILE": str(profile)})
    if found["exit"] == 0:
        found["report"] = json.loads((folder / "bundle" / "report.json").read_text())
        found["kernels"] = [json.loads(line) for line in profile.read_text().splitlines()]
    return found
