"""Seeded random networks on DIANA's simulator, against onnxruntime.

Each must equal the interpreter bit for bit, and lose no more against the reference target than the
narrower arithmetic explains. The estimate must be close to the simulated cycles.
"""

import json
import math
import sys
from pathlib import Path

from oracle.common import complaints, onncc
from oracle.networks import (
    LAYERS,
    Layer,
    Network,
    as_qdq,
    check_seeds,
    convolution,
    pool,
    random_network,
    residual,
    save_case,
    worst_snr,
)

# Padded tensors lose a bit and sums another. The analog core's results lose two more.
MARGIN_DB = {"never": 12, "auto": 22, "always": 22}
ENOUGH_DB = 35
ESTIMATE_ERROR = 0.1


def rectified(n: Network, x: str) -> str:
    return n.add("Relu", convolution(n, x, n.pick([0, 0, 16, n.between(1, 40)])))


def block(n: Network, x: str) -> str:
    shortcut = x if n.between(0, 1) else convolution(n, x, n.between(1, 40))
    y = n.add("Add", convolution(n, rectified_in_place(n, x), n.shapes[shortcut][1]), shortcut)
    return n.add("Relu", y) if n.between(0, 2) else y


def rectified_in_place(n: Network, x: str) -> str:
    return n.add("Relu", convolution(n, x, n.between(1, 40)))


ARRAY_LAYERS: list[Layer] = [rectified, rectified, block, block, convolution, residual, pool]


def check(seed: int, folder: Path) -> str:
    analog = ["never", "always", "never", "auto"][seed % 4]
    n = Network(seed, ternary=analog != "never")
    model, x = random_network(n, ARRAY_LAYERS if seed % 3 else LAYERS, 4)
    path, data = save_case(model, x, folder)
    calibrated: list[object] = ["--quantize", "int8", "--calibration", data]
    own = [
        "-X",
        f"analog={analog}",
        *n.pick([[], [], ["--budget", "L1=12K"], ["-X", "strategy=baseline"]]),
    ]
    if seed % 5 < 2:
        path, calibrated = as_qdq(path, x, signed=seed % 5 == 1), []
        own += n.pick([[], ["--calibration", data]])
    flags = ["--data", data, *calibrated, "--integer-io", "--min-snr", 0]
    found = onncc("verify", path, "-t", "diana", *flags, *own, "-o", folder / "bundle")
    if found["exit"] != 0:
        is_short = any(d["id"] == "memory.over-budget" for d in found["diagnostics"])
        is_large = (
            x.size > 20000
            or max(map(math.prod, n.shapes.values())) > 40000
            or model.ByteSize() > 1e6
        )
        return "" if is_short and is_large else complaints(found)
    estimate = json.loads((folder / "bundle" / "report.json").read_text())["estimate"]["cycles"]
    if abs(estimate / found["cycles"] - 1) > ESTIMATE_ERROR:
        return f"{estimate} cycles are estimated, and {found['cycles']} simulated"
    reference = onncc("verify", path, "-t", "reference", *flags)
    floor = min(worst_snr(reference), ENOUGH_DB) - MARGIN_DB[analog]
    return "" if worst_snr(found) >= floor else f"{worst_snr(found):.1f} dB, below {floor:.1f}"


if __name__ == "__main__":
    sys.exit(check_seeds("diana", check, 32))
