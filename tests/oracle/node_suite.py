"""Runs ONNX's own node tests through `onncc run`, and judges the outputs as ONNX's runner does.

Every test must do what node_results.txt says: pass, be refused, or differ for a stated reason.
Building a bundle costs far more than one test's layers, so most tests share a model with others.
"""

import argparse
import itertools
import json
import os
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnx.compose

from oracle.common import Array, complaints, load_tensor, onncc

SUITE = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
RECORD = Path(__file__).with_name("node_results.txt")
TESTS_PER_MODEL = 32

Verdict = tuple[str, str]  # and what to show if it is a surprise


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


def files_of(test: Path, role: str) -> list[Path]:
    data = test / "test_data_set_0"
    return [data / f"{role}_{i}.pb" for i, _ in enumerate(data.glob(f"{role}_*.pb"))]


def judge_outputs(test: Path, outputs: Iterator[Path]) -> Verdict:
    """Takes the test's own from `outputs`."""
    settings = test / "data.json"
    allowed = json.loads(settings.read_text()) if settings.exists() else {}
    for path, output in list(zip(files_of(test, "output"), outputs, strict=False)):
        found, expected = load_tensor(output), load_tensor(path)
        if not is_close(found, expected, allowed.get("rtol", 1e-3), allowed.get("atol", 1e-7)):
            return "differs", f"{path.name}: found {found!r}, expected {expected!r}"
    return "passes", ""


def join(tests: list[Path], folder: Path) -> Path:
    """Writes one test, whose graph holds those of `tests` side by side."""
    models = [onnx.compose.add_prefix(onnx.load(t / "model.onnx"), f"{t.name}/") for t in tests]
    for model in models[1:]:
        models[0].graph.MergeFrom(model.graph)
    data = folder / "test_data_set_0"
    data.mkdir()
    onnx.save(models[0], folder / "model.onnx")
    for role in ("input", "output"):
        for number, path in enumerate(path for test in tests for path in files_of(test, role)):
            (data / f"{role}_{number}.pb").symlink_to(path)
    return folder


def run_together(tests: list[Path], target: str) -> list[Verdict]:
    with tempfile.TemporaryDirectory() as scratch:
        out, bundle = Path(scratch, "out"), Path(scratch, "bundle")
        whole = join(tests, Path(scratch)) if len(tests) > 1 else tests[0]
        model, data = whole / "model.onnx", whole / "test_data_set_0"
        result = onncc("run", model, "-t", target, "--data", data, "--out", out, "-o", bundle)
        if result["exit"] != 0:
            explained = all("remedy" in d for d in result["diagnostics"])
            verdict = "refused" if result["exit"] == 1 and explained else "broken"
            return [(verdict, complaints(result))] * len(tests)
        kept = [x["name"] for x in json.loads((bundle / "report.json").read_text())["inputs"]]
        outputs = (out / f"output_{number}.pb" for number in itertools.count())
        verdicts = []
        for test in tests:
            verdict, detail = judge_outputs(test, outputs)
            own = [name for name in kept if len(tests) == 1 or name.startswith(f"{test.name}/")]
            bound = verdict == "passes" and len(own) < len(files_of(test, "input"))
            verdicts.append(("passes-bound" if bound else verdict, detail))
        return verdicts


def group(tests: list[Path], exceptions: Container[str]) -> list[list[Path]]:
    """Tests of the same versions go together, but each operator's first stays alone."""
    alone = []
    seen: set[str] = set()
    by_versions = defaultdict(list)
    for test in tests:
        model = onnx.load(test / "model.onnx")
        operators = {node.op_type for node in model.graph.node}
        if test.name in exceptions:
            alone.append([test])
        elif len(operators) == 1 and not operators <= seen:
            seen |= operators
            alone.append([test])
        else:
            opsets = sorted((opset.domain, opset.version) for opset in model.opset_import)
            by_versions[model.ir_version, *opsets].append(test)
    return [
        alike[start : start + TESTS_PER_MODEL]
        for alike in by_versions.values()
        for start in range(0, len(alike), TESTS_PER_MODEL)
    ] + alone


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="*", help="a glob of test names")
    parser.add_argument("--target", default="x86")
    parser.add_argument("--alone", action="store_true", help="give every test a model of its own")
    arguments = parser.parse_args()
    lines = (line.split() for line in RECORD.read_text().splitlines())
    recorded = {words[0]: words[1] for words in lines if words and words[0] != "#"}
    tests = sorted(SUITE.glob(arguments.pattern))
    groups = [[test] for test in tests] if arguments.alone else group(tests, recorded)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = pool.map(lambda together: run_together(together, arguments.target), groups)
        verdicts = list(itertools.chain(*results))
    surprises = 0
    for test, (verdict, detail) in zip(itertools.chain(*groups), verdicts, strict=True):
        # The record lists the exceptions, so a test that stops passing is a surprise.
        if verdict.removesuffix("-bound") != recorded.get(test.name, "passes"):
            surprises += 1
            print(f"{test.name} {verdict} {detail[:600]}")
    if surprises and not arguments.alone:
        print("A test may fail with another that shares its model: --alone tells them apart.")
    print(f"node tests on {arguments.target}:", dict(Counter(verdict for verdict, _ in verdicts)))
    print(f"{len(tests) - surprises} passed, {surprises} failed")
    return int(surprises > 0 or not tests)


if __name__ == "__main__":
    sys.exit(main())
