"""Runs ONNX's own node tests through `onncc run`, and judges the outputs as ONNX's runner does.

Every test must do what node_results.txt says: pass, be refused, or differ for a stated reason.
"""

import argparse
import json
import os
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx

from oracle.common import Array, complaints, load_tensor, onncc

SUITE = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
RECORD = Path(__file__).with_name("node_results.txt")


def is_close(found: Array, expected: Array, rtol: float, atol: float) -> bool:
    if found.dtype != expected.dtype or found.shape != expected.shape:
        return False
    if expected.dtype.kind in "iub":
        return bool(np.array_equal(found, expected))
    if expected.dtype.name == "bfloat16":
        rtol = max(rtol, 2**-6)
    if expected.dtype.kind != "f" or expected.itemsize < 2:
        found, expected = found.astype(np.float32), expected.astype(np.float32)
    return bool(np.allclose(found, expected, rtol=rtol, atol=atol, equal_nan=True))


def judge_outputs(test: Path, data: Path, out: Path) -> tuple[str, str]:
    settings = test / "data.json"
    allowed = json.loads(settings.read_text()) if settings.exists() else {}
    for path in sorted(data.glob("output_*.pb")):
        found, expected = load_tensor(out / path.name), load_tensor(path)
        if not is_close(found, expected, allowed.get("rtol", 1e-3), allowed.get("atol", 1e-7)):
            return "differs", f"{path.name}: found {found!r}, expected {expected!r}"
    return "passes", ""


def run_test(test: Path, target: str) -> tuple[str, str]:
    """The verdict, and what to show if it is a surprise."""
    data = test / "test_data_set_0"
    with tempfile.TemporaryDirectory() as scratch:
        out, bundle = Path(scratch, "out"), Path(scratch, "bundle")
        model = test / "model.onnx"
        result = onncc("run", model, "-t", target, "--data", data, "--out", out, "-o", bundle)
        if result["exit"] != 0:
            explained = all("remedy" in d for d in result["diagnostics"])
            return "refused" if result["exit"] == 1 and explained else "broken", complaints(result)
        verdict, detail = judge_outputs(test, data, out)
        kept = len(json.loads((bundle / "report.json").read_text())["inputs"])
        if verdict == "passes" and kept < len(list(data.glob("input_*.pb"))):
            verdict = "passes-bound"
        return verdict, detail


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="*", help="a glob of test names")
    parser.add_argument("--target", default="x86")
    arguments = parser.parse_args()
    lines = (line.split() for line in RECORD.read_text().splitlines())
    recorded = {words[0]: words[1] for words in lines if words and words[0] != "#"}
    tests = sorted(SUITE.glob(arguments.pattern))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = list(pool.map(lambda test: run_test(test, arguments.target), tests))
    surprises = 0
    for test, (verdict, detail) in zip(tests, verdicts, strict=True):
        # The record lists the exceptions, so a test that stops passing is a surprise.
        if verdict.removesuffix("-bound") != recorded.get(test.name, "passes"):
            surprises += 1
            print(f"{test.name} {verdict} {detail[:600]}")
    print(f"node tests on {arguments.target}:", dict(Counter(verdict for verdict, _ in verdicts)))
    print(f"{len(tests) - surprises} passed, {surprises} failed")
    return int(surprises > 0 or not tests)


if __name__ == "__main__":
    sys.exit(main())
