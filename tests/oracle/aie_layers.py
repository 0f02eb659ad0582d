"""Seeded random layers and networks on the AI Engine's simulator.

Layers of every type are held to numpy, under the tuner's schedules and under changed ones. Networks
are held to the interpreter and to onnxruntime. The estimate must be close to the simulated cycles.
"""

import json
import math
import random
import re
import sys
from dataclasses import replace
from pathlib import Path

from oracle.aie_cases import Case, Rescaling, simulate, write_cases
from oracle.common import Result, complaints, onncc
from oracle.networks import (
    LAYERS,
    Network,
    as_qdq,
    check_seeds,
    random_network,
    save_case,
    worst_snr,
)

CASES_AT_ONCE = 8
ESTIMATE_ERROR = 0.1
MAX_DECIBELS_LOST = 3
ENOUGH_DB = 40
TYPES = [
    *[("i8", "i8", "i32"), ("u8", "i8", "i32"), ("f32", "f32", "f32")] * 2,
    ("u8", "u8", "i32"),
    ("i8", "i16", "i32"),
    ("i16", "i8", "i32"),
    ("u16", "i8", "i64"),
    ("i16", "i16", "i32"),
    ("i16", "i16", "i64"),
    ("i32", "i32", "i32"),
    ("i32", "i16", "i64"),
]
JAMS = [(f, y, x) for f in (1, 2, 4) for y in (1, 2, 3) for x in (1, 2, 4) if f * y * x <= 4]


def random_rescaling(r: random.Random, case: Case) -> Rescaling:
    """Its shift leaves most results within their type."""
    to = r.choice(["i8", "i8", "u8", "i16", "u16", "i32"])
    multiplier = r.choice(
        [1, 200, 32767, 2**31 - 1] if case.types[0] in ("i8", "u8") else [1, 1, 9]
    )
    rounding = r.choice(["down", "half_up", "half_even", "half_away"])
    depth = case.channels // case.groups * math.prod(case.window or ())
    bits = [int(name[1:]) for name in (case.types[0], to)]
    spread = math.sqrt(depth) * case.most_weight * multiplier * 2 ** (bits[0] - bits[1])
    zero = r.choice([0, 5]) if rounding in ("down", "half_up") else 0
    return Rescaling(
        to, max(int(math.log2(spread)), 0), multiplier, rounding, zero, r.random() < 0.4
    )


def random_case(r: random.Random) -> Case:
    types = r.choice(TYPES)
    axes = r.choice([0, 1, 2, 2, 2, 2, 3])
    channels, filters = (r.choice([1, 3, 8, 16, r.randint(1, 40)]) for _ in range(2))
    case = Case(channels * r.choice([1, 9]), filters, (r.randint(1, 40),), None, types)
    if axes:
        most_taps, most_size = {1: (24, 200), 2: (5, 20), 3: (3, 6)}[axes]
        window = tuple(r.choice([1, 3, r.randint(1, most_taps)]) for _ in range(axes))
        dilation, groups = r.choice([1, 1, 1, 2, 3]), r.choice([1, 1, 1, 2, channels])
        size = tuple((taps - 1) * dilation + r.randint(1, most_size) for taps in window)
        each = (1, 1) if groups == channels > 2 else (-(-channels // groups), -(-filters // groups))
        case = Case(
            each[0] * groups, each[1] * groups, size, window, types, groups, r.choice([1, 1, 2])
        )
        case = replace(case, stride=r.choice([1, 1, 2, 3]), dilation=dilation)
        case = replace(case, padding=r.randint(0, 2), has_bias=r.random() < 0.6)
    case = replace(case, most_weight=2 ** (int(types[1][1:]) - 1) - 1)
    if types[0] != "f32" and r.random() < 0.4:
        case = replace(case, zero=r.randint(1, 100) if types[1] in ("i8", "u8") else 0)
    return replace(case, rescaling=random_rescaling(r, case)) if r.random() < 0.6 else case


def changed(r: random.Random, schedule: str) -> str:
    jam = [f"{dim}{count}" for dim, count in zip("fyx", r.choice(JAMS), strict=True)]
    r.shuffle(jam)
    changes = {
        "jam": ",".join(jam),
        "sweep": r.choice(["data", "weights"]),
        "pairs": r.choice(["on", "off"]),
        "reuse": r.choice(["nothing", "invariants", "all", "all"]),
        "buffers": r.choice("12"),
    }
    for key, text in changes.items():
        schedule = re.sub(rf"\b{key}=\S+", f"{key}={text}", schedule)
    if r.random() < 0.3:
        schedule = re.sub(r"unroll=z\d+,y\d+", "unroll=z1,y1", schedule)
    return re.sub(r" tile=\S+", "", schedule)


def pin_changes(r: random.Random, folder: Path, flags: list[str]) -> list[str]:
    """Changes each layer's schedule, or leaves it to the tuner if the change is impossible."""
    submit = ["submit", folder / "model.ir", "-t", "aie", "-o", folder / "bundle", *flags]
    onncc(*submit)
    layers = json.loads((folder / "bundle" / "report.json").read_text())["layers"]
    lines = [changed(r, x["mapping"]["schedule"]) for x in layers if "mapping" in x]
    pins = ["-X", f"schedule={folder / 'schedules'}"]
    while True:
        (folder / "schedules").write_text("\n".join(lines))
        refused = re.search(r"line (\d+):", complaints(onncc(*submit, *pins)))
        if not refused:
            return pins
        del lines[int(refused[1]) - 1]


def timing_fault(found: Result) -> str:
    report = found["report"]
    tuned = {x["mapping"]["kernel"]: x["mapping"] for x in report["layers"] if "mapping" in x}
    for kernel in found["kernels"]:
        own = tuned[kernel["kernel"]]
        counted = kernel["cycles"] - kernel["stalls"], kernel["bytes"]
        if counted != (own["kernel_cycles"] // own["tiles"], own["code_bytes"]):
            return f"the tuner has {own}, and the simulator {kernel}"
    if abs(report["estimate"]["cycles"] / found["cycles"] - 1) > ESTIMATE_ERROR:
        return (
            f"{report['estimate']['cycles']} cycles are estimated, and {found['cycles']} simulated"
        )
    return ""


def check_layers(seed: int, folder: Path, flags: list[str]) -> str:
    r = random.Random(seed)
    write_cases([random_case(r) for _ in range(CASES_AT_ONCE)], folder, seed)
    if seed % 2:
        flags += pin_changes(r, folder, flags)
    found = simulate(folder / "model.ir", folder / "data", folder, *flags)
    if found["exit"] != 0:
        return complaints(found)
    left = [x["reason"] for x in found["report"]["layers"] if x["macs"] and x["module"] == "host"]
    if any("fit" not in reason for reason in left) and "strategy=baseline" not in flags:
        return f"on the host: {left}"
    return timing_fault(found)


def check_network(seed: int, folder: Path, flags: list[str]) -> str:
    model, x = random_network(Network(seed), LAYERS, 5)
    path, data = save_case(model, x, folder)
    form: list[object] = []
    if seed // 3 % 3 == 1:
        path, form = as_qdq(path, x, signed=seed % 2 == 1), ["--min-snr", 0]
    elif seed // 3 % 3 == 2:
        form = ["--quantize", "int8", "--calibration", data, "--min-snr", 0]
    found = simulate(path, data, folder, *form, *flags)
    if found["exit"] != 0:
        return complaints(found)
    if form:
        reference = onncc("verify", path, "-t", "reference", "--data", data, *form)
        floor = min(worst_snr(reference), ENOUGH_DB) - MAX_DECIBELS_LOST
        if worst_snr(found) < floor:
            return f"{worst_snr(found):.1f} dB, below {floor:.1f}"
    return timing_fault(found)


def check(seed: int, folder: Path) -> str:
    r = random.Random(-seed)
    choices = [
        ["cores=1", "cores=1", "cores=3", "cores=8"],
        ["buffer=32768", "buffer=32768", "buffer=4096"],
        ["tune=layer", "tune=kernel"],
        [*["precision=auto"] * 4, "precision=int16", "precision=int32"],
        [*["strategy=best"] * 7, "strategy=baseline"],
    ]
    flags = [word for options in choices for word in ("-X", r.choice(options))]
    return (check_layers if seed % 3 else check_network)(seed, folder, flags)


if __name__ == "__main__":
    sys.exit(check_seeds("aie", check, 15))
