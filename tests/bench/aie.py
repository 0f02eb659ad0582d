"""Useful MACs per cycle of the AI Engine's kernels, beside Vyasa's method on the same simulator.

Cycles are those that the simulator counts in the kernels, and every result is verified. With
ONNCC_CORPUS, whole networks follow.
"""

import os
import statistics
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from bench.gap9 import TINY, timed_submit
from oracle.aie_cases import Case, Rescaling, simulate, write_cases
from oracle.common import Result, complaints

KERNEL_ALONE = ["-X", "tune=kernel"]
BASELINE = [*KERNEL_ALONE, "-X", "strategy=baseline"]
RETUNED = [*KERNEL_ALONE, "-X", "strategy=retuned"]
# What Vyasa published, for the columns that have its method.
PUBLISHED = {1: 7.67, 3: 24.2}
CORES = [1, 2, 4, 8]

BYTES = ("i8", "i8", "i32")
PRODUCTS = {
    "int8 32x128x32": Case(128, 32, (32,), None, BYTES),
    "int8 64x512x32, rescaled": Case(
        512, 32, (64,), None, BYTES, zero=3, rescaling=Rescaling("i8", 25, 30000, "half_up")
    ),
    "float 32x32x32": Case(32, 32, (32,), None, ("f32", "f32", "f32")),
}


def vyasa_shapes(bits: int) -> dict[str, Case]:
    """Inputs are already padded. At 16 bits, sums are shifted down to 16 bits again."""
    types = ("i16", "i16", "i64") if bits == 16 else ("i32", "i32", "i32")
    rescaling = Rescaling("i16", 18) if bits == 16 else None
    plain = Case(1, 1, (), (), types, most_weight=2 ** (bits - 1) - 1, rescaling=rescaling)

    def layer(rows: int, columns: int, channels: int = 8, groups: int = 1) -> Case:
        shape = replace(plain, size=(1 + rows, 127 + columns), window=(rows, columns))
        return replace(shape, channels=channels, filters=16, groups=groups)

    return {
        **{f"{k}x{k}": replace(plain, size=(15 + k, 255 + k), window=(k, k)) for k in range(2, 12)},
        **{f"regular {k}x{k}": layer(k, k) for k in (3, 5, 7)},
        "pointwise": layer(1, 1),
        "separable 1x3": layer(1, 3),
        "separable 3x1": layer(3, 1),
        "depthwise 3x3": layer(3, 3, 16, 16),
        "fully connected": replace(plain, channels=8, filters=4096, size=(1,), window=None),
    }


def verified(model: Path, data: Path, *flags: object) -> Result:
    with tempfile.TemporaryDirectory() as scratch:
        found = simulate(model, data, Path(scratch), *flags)
    if found["exit"] != 0:
        raise RuntimeError(complaints(found))
    return found


def kernel_cycles(found: Result) -> int:
    """Of one run, although `verify` makes two of a quantised model."""
    each = {k["kernel"]: k["cycles"] for k in found["kernels"]}
    mappings = [x["mapping"] for x in found["report"]["layers"] if "mapping" in x]
    return int(sum(each[m["kernel"]] * m["tiles"] for m in mappings))


def macs_per_cycle(found: Result) -> float:
    return float(found["report"]["macs"] / kernel_cycles(found))


def measure(case: Case, *variants: list[str]) -> tuple[list[float], float]:
    """The rate with each list of flags, and the seconds that the first takes to compile."""
    with tempfile.TemporaryDirectory() as scratch:
        model, data = Path(scratch, "model.ir"), Path(scratch, "data")
        write_cases([case], Path(scratch))
        rates = [macs_per_cycle(verified(model, data, *flags)) for flags in variants]
        return rates, timed_submit(model, "-t", "aie", *variants[0])[1]


def print_row(name: str, cells: list[str]) -> None:
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def race_vyasa() -> bool:
    headings = "32 bits | `baseline` | 16 bits | `baseline` | `retuned` | `tune=layer`"
    print(f"| Shape | {headings} |\n|---|{'--:|' * 6}")
    rows, slowest = [], 0.0
    for name in vyasa_shapes(16):
        wide = measure(vyasa_shapes(32)[name], KERNEL_ALONE, BASELINE)
        narrow = measure(vyasa_shapes(16)[name], KERNEL_ALONE, BASELINE, RETUNED, [])
        rows.append(wide[0] + narrow[0])
        slowest = max(slowest, wide[1], narrow[1])
        print_row(name, [f"{rate:.2f}" for rate in rows[-1]])
    means = [statistics.geometric_mean(column) for column in zip(*rows, strict=True)]
    print_row("Geometric mean", [f"{mean:.2f}" for mean in means])
    print(f"\n16 bits: {means[2] / means[3]:.3f} times; the slowest compiled in {slowest:.2f} s\n")
    is_faithful = all(abs(means[i] / figure - 1) <= 0.1 for i, figure in PUBLISHED.items())
    is_never_slower = all(row[0] >= row[1] and row[2] >= row[3] for row in rows)
    return is_faithful and is_never_slower and means[0] >= 7.7 and means[2] >= 1.1 * means[3]


def run_networks(tiny: Path) -> None:
    headings = [f"{n} core{'s' * (n > 1)}" for n in CORES]
    print(f"\n| Model | {' | '.join(headings)} | One core in kernels | Host layers | Compile, s |")
    print(f"|---|{'--:|' * (len(CORES) + 3)}")
    for name in TINY:
        model, data = (tiny / f"{name}_qdq" / x for x in ("model.onnx", "test_data_set_0"))
        runs = [verified(model, data, "--integer-io", "-X", f"cores={n}") for n in CORES]
        _, seconds = timed_submit(model, "-t", "aie", "--integer-io")
        layers = runs[0]["report"]["layers"]
        counts = [run["cycles"] for run in runs]
        counts.append(kernel_cycles(runs[0]))
        counts.append(sum(x["cycles"] for x in layers if x["module"] == "host"))
        print_row(name, [*(f"{count:,}" for count in counts), f"{seconds:.1f}"])
    keywords = tiny / "dscnn_qdq"
    score = verified(keywords / "model.onnx", keywords / "labelled")["accuracy"]
    print(f"\nkeywords: {score['top1']:.2%}; the source has {score['source_top1']:.2%}")


def main() -> int:
    wins = race_vyasa()
    for name, case in PRODUCTS.items():
        rates, _ = measure(case, KERNEL_ALONE, [])
        print(f"{name}: {rates[0]:.2f}, and {rates[1]:.2f} with tune=layer", flush=True)
    if "ONNCC_CORPUS" in os.environ:
        run_networks(Path(os.environ["ONNCC_CORPUS"], "models", "tiny"))
    return int(not wins)


if __name__ == "__main__":
    sys.exit(main())
