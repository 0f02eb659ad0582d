"""Simulated cycles on diana beside MATCH's method, and what its arithmetic costs in accuracy.

Every run is verified bit for bit against the interpreter. It needs ONNCC_CORPUS.
"""

import os
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np

from bench.gap9 import TINY, timed_submit, verify
from oracle.common import Array, load_tensor, save_inputs, succeeded

TARGET = ["-t", "diana"]
CALIBRATION_SAMPLES = 100
NOISE_SAMPLES = 30


def measure(name: str, folder: Path) -> float:
    """Prints a row, and returns our share of the baseline's cycles."""
    model, data = folder / "model.onnx", folder / "test_data_set_0"
    best, baseline = (
        verify(model, data, *TARGET, "-X", f"strategy={strategy}")["cycles"]
        for strategy in ("best", "baseline")
    )
    report, seconds = timed_submit(model, *TARGET)
    counts = [best, baseline, report["estimate"]["cycles"], report["memory"]["levels"][0]["used"]]
    print(
        f"| {name} | {' | '.join(f'{count:,}' for count in counts)} | {seconds:.2f} |", flush=True
    )
    return float(best / baseline)


def logit_snr(model: Path, samples: Array, scratch: Path, *flags: object) -> float:
    """The mean over the samples, of the layer before the softmax."""
    ratios = []
    for sample in samples:
        save_inputs(scratch / "one", {"input": sample[None]})
        ratios.append(verify(model, scratch / "one", *TARGET, *flags)["layer_snr"][-2]["snr_db"])
    return float(statistics.mean(ratios))


def print_keyword_accuracy(folder: Path, scratch: Path) -> None:
    inputs, labels = (load_tensor(folder / "labelled" / f"{x}.pb") for x in ("inputs", "labels"))
    (scratch / "rest").mkdir()
    np.save(scratch / "first.npy", inputs[:CALIBRATION_SAMPLES])
    np.save(scratch / "rest" / "inputs.npy", inputs[CALIBRATION_SAMPLES:])
    np.save(scratch / "rest" / "labels.npy", labels[CALIBRATION_SAMPLES:])
    runs: dict[str, list[object]] = {
        "all": [folder / "labelled"],
        "held out": [scratch / "rest"],
        "held out, calibrated": [scratch / "rest", "--calibration", scratch / "first.npy"],
    }
    for name, flags in runs.items():
        score = succeeded("verify", folder / "model.onnx", *TARGET, "--data", *flags)["accuracy"]
        print(f"keywords, {name}: {score['top1']:.2%}; the source has {score['source_top1']:.2%}")
    for flags in ([], ["--calibration", scratch / "first.npy"]):
        snr = logit_snr(folder / "model.onnx", inputs[-NOISE_SAMPLES:], scratch, *flags)
        print(f"logits, {'calibrated' if flags else 'as they are'}: {snr:.1f} dB")


def main() -> int:
    if "ONNCC_CORPUS" not in os.environ:
        sys.exit("set ONNCC_CORPUS to a folder with MLPerf Tiny's networks; see docs/testing.md")
    tiny = Path(os.environ["ONNCC_CORPUS"], "models", "tiny")
    print(f"| Model | Cycles | Baseline | Estimate | L2, bytes | Compile, s |\n|---|{'--:|' * 5}")
    shares = [measure(name, tiny / f"{name}_qdq") for name in TINY]
    print(f"\ngeometric mean: {statistics.geometric_mean(shares):.2f} of the baseline's cycles")
    with tempfile.TemporaryDirectory() as scratch:
        print_keyword_accuracy(tiny / "dscnn_qdq", Path(scratch))
    return int(max(shares) > 1)


if __name__ == "__main__":
    sys.exit(main())
