"""What calibration costs a trained ResNet-18, beside onnxruntime's static quantiser.

Both calibrate on the same crops of scikit-image's photographs, and are judged on other crops by the
signal-to-noise ratio of the logits. onnxruntime runs its QDQ model unoptimised, so that no kernel
saturates.
"""

import argparse
import contextlib
import io
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import skimage.data
import skimage.transform

from bench.models import INPUT_SHAPE, TRAINED_MODEL, export
from oracle.common import ONNCC, Array, complaints, onncc, run_model, session
from oracle.runtime_quantiser import quantise

PHOTOGRAPHS = ["astronaut", "chelsea", "coffee", "rocket", "immunohistochemistry", "retina"]
MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
CALIBRATION_CROPS, TEST_CROPS = 48, 24


def crops(count: int, seed: int) -> Array:
    numbers = np.random.default_rng(seed)
    images = []
    for index in range(count):
        photograph = getattr(skimage.data, PHOTOGRAPHS[index % len(PHOTOGRAPHS)])()
        side = int(min(photograph.shape[:2]) * numbers.uniform(0.5, 1))
        top, left = (numbers.integers(0, length - side + 1) for length in photograph.shape[:2])
        crop = photograph[top : top + side, left : left + side]
        image = skimage.transform.resize(crop, INPUT_SHAPE[2:])
        images.append(((image - MEAN) / DEVIATION).transpose(2, 0, 1)[None])
    return np.array(images, np.float32)


def runtime_logits(model: Path, images: Array) -> Array:
    runner = session(model, 2, optimise=False)
    return np.array([runner.run(None, {"image": image})[0] for image in images])


def decibels(found: Array, expected: Array) -> float:
    return float(10 * np.log10(np.sum(expected**2) / np.sum((found - expected) ** 2)))


def compare(model: Path, methods: list[str], scratch: Path) -> bool:
    samples, tests = crops(CALIBRATION_CROPS, 0), crops(TEST_CROPS, 1)
    np.save(scratch / "samples.npy", samples)
    expected = runtime_logits(model, tests)
    theirs = []
    for method in ("MinMax", "Percentile"):
        feeds = ({"image": image} for image in samples)
        with contextlib.redirect_stdout(io.StringIO()):
            peer = quantise(model, scratch / "peer.onnx", feeds, method=method, per_channel=True)
        theirs.append(decibels(runtime_logits(peer, tests), expected))
        print(f"| onnxruntime, {method} | {theirs[-1]:.1f} | |", flush=True)
    ours = []
    for method in methods:
        start = time.perf_counter()
        flags = ["--quantize", "int8", "--calibration", scratch / "samples.npy", "--ranges", method]
        result = onncc("submit", model, "--target", "x86", "-o", scratch / "bundle", *flags)
        seconds = time.perf_counter() - start
        if result["exit"] != 0:
            raise RuntimeError(complaints(result))
        found = [run_model(scratch / "bundle", {"image": image}, scratch)[0] for image in tests]
        ours.append(decibels(np.array(found), expected))
        print(f"| onncc, {method} | {ours[-1]:.1f} | {seconds:.0f} |", flush=True)
    return ours[0] >= max(theirs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=TRAINED_MODEL)
    parser.add_argument("methods", nargs="*", default=["mse", "minmax", "percentile", "entropy"])
    arguments = parser.parse_args()
    model = export(arguments.model, Path(ONNCC).parent / "bench-models")
    print("| Quantiser | Logit SNR, dB | Seconds |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        return 0 if compare(model, arguments.methods, Path(scratch)) else 1


if __name__ == "__main__":
    sys.exit(main())
