"""The classic networks on the NVDLA emulator, beside the figures of NVIDIA's compiler.

Every bundle is verified. The networks end at their logits, since a softmax would hide errors.
"""

import json
import math
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from bench.nvdla_networks import INPUT, NETWORKS, network, samples
from oracle.common import Result, save_inputs, session, succeeded

MODES = ["nv_full fp16", "nv_full int8", "nv_small int8"]
FP16_SNR_DB = 40
MAX_DECIBELS_LOST = 3
COLUMNS = [
    "hardware_layers",
    "weight_traffic_bytes",
    "traffic_bytes",
    "nvdla_cycles",
    "scratch_bytes",
]
LIMITS = {
    ("resnet50", "nv_full int8"): [118, math.inf, 53e6, 2.3e6, 2.5e6],
    ("resnet50", "nv_small int8"): [226, math.inf, 61e6, 64e6, math.inf],
    ("mobilenet", "nv_full fp16"): [math.inf, 11e6, math.inf, 2.2e6, math.inf],
}


def timed(action: Callable[[], Result]) -> tuple[Result, float]:
    start = time.perf_counter()
    return action(), time.perf_counter() - start


def snr_of(result: Result) -> float:
    return float(result["outputs"][0]["comparison"]["snr_db"])


class Subject:
    """A network with its data, calibrated once."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.folder = name, folder
        self.model, self.data, self.bundle = (
            folder / "model.onnx",
            folder / "data",
            folder / "bundle",
        )
        picture, *others = samples(name, 9)
        save_inputs(self.data, {INPUT: picture})
        onnx.save(network(name, softmax=False), self.model)
        logits = session(self.model, optimise=False).run(None, {INPUT: picture})[0]
        onnx.save_tensor(numpy_helper.from_array(logits), str(self.data / "output_0.pb"))
        np.save(folder / "samples.npy", np.concatenate(others))
        int8 = ["--quantize", "int8", "--calibration", folder / "samples.npy"]
        self.reference_snr = snr_of(
            succeeded(
                "verify", self.model, "-t", "reference", "--data", self.data, *int8, "--integer-io"
            )
        )
        succeeded("submit", self.model, "-t", "nvdla", *int8, "-o", folder / "calibrated")

    def flags(self, mode: str) -> list[object]:
        config, precision = mode.split()
        table = ["--calibration", self.folder / "calibrated" / "calibration.json"]
        return [
            "-t",
            "nvdla",
            "-X",
            f"config={config}",
            "--quantize",
            precision,
            *(table if precision == "int8" else []),
        ]

    def report(self, mode: str, *options: str) -> Result:
        succeeded(
            "submit", self.model, *self.flags(mode), *options, "--no-daemon", "-o", self.bundle
        )
        return dict(json.loads((self.bundle / "report.json").read_text()))

    def measure(self, mode: str) -> bool:
        """Prints a row, and says whether it is within its limits."""
        report, compiling = timed(lambda: self.report(mode))
        snr = snr_of(succeeded("verify", self.model, *self.flags(mode), "--data", self.data))
        _, running = timed(lambda: succeeded("run", self.bundle, "--data", self.data))
        figures = [report["target_stats"][column] for column in COLUMNS]
        floor = FP16_SNR_DB if "fp16" in mode else self.reference_snr - MAX_DECIBELS_LOST
        cells = [figures[0], *(f"{figure / 1e6:.2f}" for figure in figures[1:]), f"{snr:.1f}"]
        cells += [
            "" if "fp16" in mode else f"{self.reference_snr:.1f}",
            f"{compiling:.1f}",
            f"{running:.1f}",
        ]
        print(f"| {self.name} | {mode} | {' | '.join(map(str, cells))} |", flush=True)
        limits = LIMITS.get((self.name, mode), figures)
        on_device = all(layer["module"] != "host" for layer in report["layers"])
        return (
            on_device and snr >= floor and all(a <= b for a, b in zip(figures, limits, strict=True))
        )

    def variants(self) -> list[str]:
        lines = []
        for mode in MODES:
            for option in ["fuse=true", "fuse=false", "image=false"]:
                report = self.report(mode, "-X", option)
                first = next(layer for layer in report["layers"] if layer["macs"])
                layers = report["target_stats"]["hardware_layers"]
                lines.append(
                    f"{self.name} {mode} {option}: {layers} layers; "
                    f"the first has {first['cycles']:,} cycles, {first['reason']}"
                )
        return lines


def main() -> int:
    print(
        "| Network | Target | Layers | Weights, MB | Traffic, MB | M cycles | Scratch, MB ", end=""
    )
    print("| SNR, dB | On `reference` | Compile, s | Run, s |")
    print(f"|---|---|{'--:|' * 9}")
    passed, notes = [], []
    for name in sys.argv[1:] or NETWORKS:
        with tempfile.TemporaryDirectory() as folder:
            subject = Subject(name, Path(folder))
            passed += [subject.measure(mode) for mode in MODES]
            notes += subject.variants() if name in ("alexnet", "resnet50") else []
    print("", *notes, sep="\n")
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
