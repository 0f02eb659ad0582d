"""Times x86 bundles against onnxruntime, in alternation, after checking that they agree.

Each bundle is built with plain `make` and a bare PATH, and runs as its own program. Both sides
report their shortest run. Use an otherwise idle machine.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from bench.models import INPUT_SHAPE, SPEED_MODELS, TRAINED_MODEL, export
from oracle.common import ONNCC, Array, complaints, onncc, relative_error, session

MAX_ERROR = 1e-4
SECONDS_PER_TURN = 0.5
# Long enough for onnxruntime's threads to stop spinning.
PAUSE_SECONDS = 0.3


def build(model: Path, folder: Path) -> tuple[float, float]:
    """The seconds that compiling takes, and those that compiling and make take together."""
    start = time.perf_counter()
    result = onncc("submit", model, "--target", "x86", "-o", folder)
    if result["exit"] != 0:
        raise RuntimeError(complaints(result))
    compiled = time.perf_counter()
    subprocess.run(["make", "-s", "-C", folder], env={"PATH": "/usr/bin:/bin"}, check=True)
    return compiled - start, time.perf_counter() - start


def time_bundle(folder: Path, threads: int, runs: int) -> float:
    command = [str(folder / "build" / "harness"), "--in", str(folder), "--out", str(folder)]
    command += ["--threads", str(threads), "--repeat", str(runs)]
    return float(json.loads(subprocess.check_output(command))["latency_ms"]["min"])


def race(model: Path, folder: Path, image: Array, threads: int, turns: int) -> tuple[float, float]:
    """Our shortest time and onnxruntime's, in milliseconds."""
    peer = session(model, threads, optimise=True)
    runs = max(5, int(SECONDS_PER_TURN * 1000 / time_bundle(folder, threads, 2)))
    ours, theirs = [], []
    for _ in range(turns):
        time.sleep(PAUSE_SECONDS)
        ours.append(time_bundle(folder, threads, runs))
        for _ in range(runs):
            start = time.perf_counter()
            peer.run(None, {"image": image})
            theirs.append((time.perf_counter() - start) * 1000)
    return min(ours), min(theirs)


def measure(model: Path, folder: Path, turns: int) -> bool:
    submit_seconds, total_seconds = build(model, folder)
    image = np.random.default_rng(0).standard_normal(INPUT_SHAPE, dtype=np.float32)
    image.tofile(folder / "input_0.raw")
    expected = session(model, optimise=False).run(None, {"image": image})[0]
    errors, cells = [], []
    for threads in (1, 2):
        ours, theirs = race(model, folder, image, threads, turns)
        found = np.fromfile(folder / "output_0.raw", np.float32).reshape(expected.shape)
        errors.append(relative_error(found, expected))
        cells += [f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.2f}x"]
    cells += [f"{max(errors):.0e}", f"{submit_seconds:.2f}", f"{total_seconds:.1f}"]
    print(f"| {model.stem} | {' | '.join(cells)} |", flush=True)
    return max(errors) <= MAX_ERROR


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=[*SPEED_MODELS, TRAINED_MODEL])
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--folder", type=Path, default=Path(ONNCC).parent / "bench-models")
    arguments = parser.parse_args()
    models = [export(name, arguments.folder) for name in arguments.models]
    print(
        "| Model | 1 thread, ms | onnxruntime | Speed | 2 threads, ms | onnxruntime | Speed "
        "| Error | submit, s | with make, s |\n|---|" + "--:|" * 9
    )
    agree = True
    for model in models:
        with tempfile.TemporaryDirectory() as scratch:
            agree &= measure(model, Path(scratch), arguments.turns)
    return int(not agree)


if __name__ == "__main__":
    sys.exit(main())
