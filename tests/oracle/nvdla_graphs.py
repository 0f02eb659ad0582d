"""Seeded random networks of every layer that the DLA takes, against onnxruntime.

Each must compile with no fallback. In fp16 it must come within 1% of onnxruntime. In int8 it must
equal the interpreter bit for bit, and be about as near to onnxruntime as the reference target is.
"""

import sys
from pathlib import Path

from oracle.common import complaints, onncc
from oracle.networks import (
    LAYERS,
    Network,
    as_qdq,
    check_seeds,
    random_network,
    save_case,
    worst_snr,
)

FP16_SNR_DB = 40
INT8_MARGIN_DB = 4
# Where the reference is this good, it has kept floats that the DLA must round.
INT8_ENOUGH_DB = 28
MODES = [
    "fp16",
    "nv_full",
    "nv_small",
    "fp16",
    "nv_large",
    "nv_small",
    "qdq nv_full",
    "qdq nv_small",
]


def check(seed: int, folder: Path) -> str:
    model, x = random_network(Network(seed), LAYERS, 4)
    mode = MODES[seed % len(MODES)]
    path, data = save_case(model, x, folder)
    flags: list[object] = ["--data", data, "--quantize", "int8", "--calibration", data]
    options = ["-X", "fallback=false", "-X", f"config={mode.split()[-1]}"]
    if mode == "fp16":
        flags, options = flags[:2], options[:2]
    elif mode.startswith("qdq"):
        path = as_qdq(path, x, signed=seed // len(MODES) % 2 == 1)
        flags, options = flags[:2], options[2:]
    found = onncc(
        "verify", path, "-t", "nvdla", *flags, *options, "--min-snr", 0, "-o", folder / "bundle"
    )
    if found["exit"] != 0:
        return f"{mode}: {complaints(found)}"
    floor: float = FP16_SNR_DB
    if mode != "fp16":
        reference = onncc("verify", path, "-t", "reference", *flags, "--integer-io", "--min-snr", 0)
        floor = min(worst_snr(reference) - INT8_MARGIN_DB, INT8_ENOUGH_DB)
    return (
        "" if worst_snr(found) >= floor else f"{mode}: {worst_snr(found):.1f} dB, below {floor:.1f}"
    )


if __name__ == "__main__":
    sys.exit(check_seeds("nvdla", check, 64))
