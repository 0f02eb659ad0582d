"""The c target's arenas on ONNX's "light" zoo, and its cost on emulated microcontrollers.

The light models have uniform weights, so each is also run with random ones against onnxruntime:
split, under AddressSanitizer, with an arena of exactly the reported size. The second table needs
ONNCC_CORPUS.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.zoo import IMAGE, LIGHT, MAX_ERROR, with_random_weights
from oracle.common import Result, run_model, session, succeeded, worst_error

# ONNC's arena, and the peak of live tensors in file order when element-wise operators work in
# place. docs/memory.md says where they come from.
BASELINES = {
    "bvlc_alexnet": (2_239_488, 2_239_488),
    "densenet121": (10_436_608, 7_225_344),
    "inception_v1": (6_195_200, 4_646_400),
    "inception_v2": (6_422_528, 4_014_080),
    "resnet50": (12_042_240, 7_225_344),
    "shufflenet": (3_110_912, 3_110_912),
    "squeezenet": (3_928_576, 3_928_576),
    "vgg19": (25_690_112, 25_690_112),
    "zfnet512": (9_124_608, 9_124_608),
}
SMALLEST = ("--optimize", "memory")


def split_error(model: Path, scratch: Path) -> float:
    model = with_random_weights(model, scratch)
    runner = session(model, optimise=False)
    inputs = {runner.get_inputs()[0].name: IMAGE}
    os.environ["CFLAGS"] = "-O2 -fsanitize=address"
    found = run_model(model, inputs, scratch / model.stem, "--target", "c", *SMALLEST)
    del os.environ["CFLAGS"]
    return worst_error(found, runner.run(None, inputs))


def report_of(model: Path, scratch: Path, *flags: str) -> Result:
    bundle = scratch / "planned"
    succeeded("submit", model, "--target", "c", "--no-cache", "-o", bundle, *flags)
    report: Result = json.loads((bundle / "report.json").read_text())
    return report


def arenas(scratch: Path, *, check: bool) -> bool:
    print("| Model | ONNC | In-place bound | Default | Smallest | Of ONNC | More MACs | Error |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    shares, good = [], True
    for name, (rival, bound) in BASELINES.items():
        model = LIGHT / f"light_{name}.onnx"
        plain, split = (report_of(model, scratch, *flags) for flags in ((), SMALLEST))
        default, smallest = (result["memory"]["arena_bytes"] for result in (plain, split))
        shares.append(smallest / rival)
        more = sum(layer["macs"] for layer in split["layers"]) / split["macs"] - 1
        error = split_error(model, scratch) if check else float("nan")
        good &= default <= min(rival, bound) and more <= 0.1 and not error > MAX_ERROR
        sizes = " | ".join(f"{size:,}" for size in (rival, bound, default, smallest))
        print(f"| {name} | {sizes} | {shares[-1]:.2f} | {more:.0%} | {error:.0e} |", flush=True)
    print(f"\nGeometric mean: {statistics.geometric_mean(shares):.2f} of ONNC's\n")
    return good and statistics.geometric_mean(shares) <= 0.5


def on_board(model: Path, cpu: str, bundle: Path, *flags: str) -> tuple[int, Result]:
    target = ("--target", "c", "-X", f"cpu={cpu}", *flags)
    report = succeeded("submit", model, *target, "-o", bundle)
    return report["macs"], report | succeeded("verify", model, *target)


def flash_bytes(bundle: Path) -> int:
    subprocess.run(["make", "-s", "-C", bundle, "clean", "all"], check=True)
    sizes = subprocess.check_output(["arm-none-eabi-size", bundle / "build" / "harness.elf"])
    return sum(map(int, sizes.splitlines()[1].split()[:2]))


def microcontrollers(corpus: Path, scratch: Path) -> None:
    print("| Model | Goal | Cortex-M4 instructions | Per MAC | Flash | Arena | Stack | RV32 |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for model in sorted((corpus / "models" / "tiny").glob("*_qdq/model.onnx")):
        for goal in ("speed", "memory"):
            _, riscv = on_board(model, "rv32imac", scratch / "riscv", "--optimize", goal)
            macs, arm = on_board(model, "cortex-m4", scratch / "arm", "--optimize", goal)
            count = arm["instructions"]
            sizes = (flash_bytes(scratch / "arm"), arm["memory"]["arena_bytes"], arm["stack_bytes"])
            cells = " | ".join(f"{size:,}" for size in (*sizes, riscv["instructions"]))
            print(f"| {model.parent.name} | {goal} | {count:,} | {count / macs:.2f} | {cells} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes-only", action="store_true", help="do not run the light models")
    check = not parser.parse_args().sizes_only
    with tempfile.TemporaryDirectory() as scratch:
        good = arenas(Path(scratch), check=check)
        if "ONNCC_CORPUS" in os.environ:
            microcontrollers(Path(os.environ["ONNCC_CORPUS"]), Path(scratch))
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main())
