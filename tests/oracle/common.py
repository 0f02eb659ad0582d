"""Calling onncc and onnxruntime, for the suites and benchmarks that compare them."""

import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

Array = NDArray[Any]
Result = dict[str, Any]

ONNCC = os.environ.get("ONNCC", str(Path(__file__).resolve().parents[2] / "build" / "onncc"))


def onncc(*arguments: object, environment: dict[str, str] | None = None) -> Result:
    """The command's JSON result, with its exit status under "exit"."""
    command = [ONNCC, *map(str, arguments), "--json"]
    variables = {**os.environ, **(environment or {})}
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=variables)
    if not done.stdout:
        raise RuntimeError(f"{' '.join(command)} printed no result:\n{done.stderr}")
    return {**json.loads(done.stdout), "exit": done.returncode}


def complaints(result: Result) -> str:
    return "; ".join(d["message"] for d in result["diagnostics"] if d["level"] != "warning")


def succeeded(*arguments: object) -> Result:
    result = onncc(*arguments)
    if result["exit"] != 0:
        raise RuntimeError(complaints(result))
    return result


def session(model: Path, threads: int = 1, *, optimise: bool) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


def load_tensor(path: Path) -> Array:
    return onnx.numpy_helper.to_array(onnx.load_tensor(str(path)))


def save_inputs(folder: Path, inputs: dict[str, Array]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, array in enumerate(inputs.values()):
        onnx.save_tensor(onnx.numpy_helper.from_array(array), str(folder / f"input_{number}.pb"))


def relative_error(found: Array, expected: Array) -> float:
    """The largest error, as a share of the largest expected magnitude."""
    if found.shape != expected.shape or found.dtype != expected.dtype:
        return float("inf")
    if expected.size == 0:
        return 0.0
    error = np.abs(found.astype(np.float64) - expected).max()
    return float(np.nan_to_num(error, nan=np.inf) / max(np.abs(expected).max(), 1e-30))


def run_model(
    model: Path, inputs: dict[str, Array], scratch: Path, *flags: object, command: str = "run"
) -> list[Array]:
    """The outputs of `onncc run`, or of `onncc verify`."""
    save_inputs(scratch / "data", inputs)
    result = succeeded(command, model, "--data", scratch / "data", "--out", scratch / "out", *flags)
    return [load_tensor(scratch / "out" / f"output_{i}.pb") for i in range(len(result["outputs"]))]


def worst_error(found: Sequence[Array], expected: Sequence[Array]) -> float:
    return max(relative_error(*pair) for pair in zip(found, expected, strict=True))
