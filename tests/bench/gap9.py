"""Simulated cycles on gap9, beside MATCH's method on the same simulator.

Every run is verified bit for bit against the interpreter. The noise is that of the noisiest layer
against the float model, when onncc calibrates that for gap9 and for `reference`. MLPerf Tiny needs
ONNCC_CORPUS.
"""

import math
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from bench.models import export
from bench.quantise import crops
from oracle.common import ONNCC, Result, save_inputs, succeeded
from oracle.runtime_quantiser import quantise

TINY = ["resnet8", "dscnn", "vww", "autoencoder"]
TARGET = ["-t", "gap9", "--integer-io"]
OPTIONS = ["strategy=best", "strategy=baseline", "ne16=false"]
MAX_DECIBELS_LOST = 3
HEADINGS = ["Baseline", "Cluster only", "Estimate", "Compile, s", "SNR, dB", "On `reference`"]


def verify(model: Path, data: Path, *flags: object) -> Result:
    return succeeded("verify", model, "--data", data, "--min-snr", "0", *flags)


def timed_submit(model: Path, *flags: object) -> tuple[Result, float]:
    with tempfile.TemporaryDirectory() as bundle:
        start = time.perf_counter()
        report = succeeded("submit", model, *flags, "--no-daemon", "-o", bundle)
        return report, time.perf_counter() - start


def noisiest_layers(model: Path, data: Path, samples: Path) -> list[float]:
    flags = ("--quantize", "int8", "--calibration", samples)
    results = [verify(model, data, "-t", target, *flags) for target in ("gap9", "reference")]
    ratios = [{x["tensor"]: x["snr_db"] or math.inf for x in r["layer_snr"]} for r in results]
    return [min(own[name] for name in ratios[0].keys() & ratios[1].keys()) for own in ratios]


def measure(name: str, model: Path, data: Path, noise: list[float]) -> tuple[float, float]:
    """Prints a row. Returns our share of the baseline's cycles, and the decibels lost."""
    cycles = [verify(model, data, *TARGET, "-X", option)["cycles"] for option in OPTIONS]
    report, seconds = timed_submit(model, *TARGET)
    cells = " | ".join(f"{count:,}" for count in (*cycles, report["estimate"]["cycles"]))
    print(f"| {name} | {cells} | {seconds:.2f} | {noise[0]:.1f} | {noise[1]:.1f} |", flush=True)
    return cycles[0] / cycles[1], noise[1] - noise[0]


def mlperf_tiny(folder: Path, name: str) -> tuple[float, float]:
    real, qdq = folder / f"{name}_f32", folder / f"{name}_qdq"
    data = real / "test_data_set_0"
    noise = noisiest_layers(real / "model.onnx", data, data / "input_0.pb")
    return measure(name, qdq / "model.onnx", qdq / "test_data_set_0", noise)


def mobilenet(scratch: Path) -> tuple[float, float]:
    model = export("mobilenet_v2", Path(ONNCC).parent / "bench-models")
    samples = crops(8, 0)
    np.save(scratch / "samples.npy", samples)
    save_inputs(scratch / "data", {"image": crops(1, 1)[0]})
    feeds = ({"image": image} for image in samples)
    qdq = quantise(model, scratch / "qdq.onnx", feeds, activations="QInt8", per_channel=True)
    noise = noisiest_layers(model, scratch / "data", scratch / "samples.npy")
    return measure("mobilenet_v2", qdq, scratch / "data", noise)


def main() -> int:
    print(f"| Model | Cycles | {' | '.join(HEADINGS)} |\n|---|--:|{'--:|' * len(HEADINGS)}")
    corpus = os.environ.get("ONNCC_CORPUS")
    tiny = [mlperf_tiny(Path(corpus, "models", "tiny"), name) for name in TINY] if corpus else []
    with tempfile.TemporaryDirectory() as scratch:
        rows = [*tiny, mobilenet(Path(scratch))]
    if tiny:
        mean = statistics.geometric_mean(share for share, _ in tiny)
        print(f"\nMLPerf Tiny, geometric mean: {mean:.2f} of the baseline's cycles")
    return int(any(share > 1 or lost > MAX_DECIBELS_LOST for share, lost in rows))


if __name__ == "__main__":
    sys.exit(main())
