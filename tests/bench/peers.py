"""The runtimes that x86 bundles race against, all computing in f32.

Each runs in a process of its own, so that its start-up time and its memory are its alone. That
process is this module: it reads a number of runs from each line, and answers in JSON.
"""

import json
import re
import subprocess
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from oracle.common import Array

Runner = Callable[[], Array]
PEERS = ["onnxruntime", "openvino", "ncnn"]


def load_onnxruntime(api: ModuleType, model: Path, inputs: list[Array], threads: int) -> Runner:
    options = api.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Without VNNI, its integer sums saturate unless this is set. With VNNI, it changes nothing.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = api.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
    named = {port.name: array for port, array in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, named)[0]


def load_openvino(api: ModuleType, model: Path, inputs: list[Array], threads: int) -> Runner:
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
    }
    request = api.Core().compile_model(str(model), "CPU", settings).create_infer_request()
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


def ncnn_files(model: Path) -> tuple[Path, Path]:
    folder = model.with_suffix(".ncnn")
    return folder / "model.ncnn.param", folder / "model.ncnn.bin"


def convert_for_ncnn(model: Path) -> None:
    """pnnx writes beside its input. If it fails, loading does too."""
    folder = ncnn_files(model)[0].parent
    if not folder.exists():
        folder.mkdir()
        (folder / "model.onnx").symlink_to(model.resolve())
        command = [str(Path(sys.executable).parent / "pnnx"), "model.onnx", "fp16=0"]
        subprocess.run(command, cwd=folder, capture_output=True, check=False)
        for path in set(folder.iterdir()) - set(ncnn_files(model)):
            if path.is_file():
                path.unlink()


def load_ncnn(api: ModuleType, model: Path, inputs: list[Array], threads: int) -> Runner:
    net = api.Net()
    net.opt.num_threads = threads
    for narrow in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"):
        setattr(net.opt, f"use_{narrow}", False)
    graph, weights = ncnn_files(model)
    if net.load_param(str(graph)) or net.load_model(str(weights)):
        raise RuntimeError(f"ncnn cannot load {model}")
    # It has no batch axis, and no 64-bit integers.
    arrays = [x[0].astype(np.int32 if x.dtype == np.int64 else x.dtype) for x in inputs]

    def run() -> Array:
        extractor = net.create_extractor()
        for number, array in enumerate(arrays):
            extractor.input(f"in{number}", api.Mat(array))
        return np.array(extractor.extract("out0")[1])

    return run


def resident_mib(field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(found[1]) / 1024 if found else 0


def serve(peer: str, model: Path, folder: Path, threads: int) -> None:
    """Memory and start-up leave out Python and the import of the library."""
    # OpenVINO's converter, which is not used here, would send usage statistics when imported.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    api = import_module(peer)
    inputs = list(np.load(folder / "inputs.npz").values())
    before, start = resident_mib("VmRSS"), time.perf_counter()
    run = globals()[f"load_{peer}"](api, model, inputs, threads)
    output = run()
    start_up = time.perf_counter() - start
    np.save(folder / f"{peer}.npy", output)
    for line in sys.stdin:
        times = []
        for _ in range(int(line)):
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
        figures = [min(times) * 1000, start_up * 1000, resident_mib("VmHWM") - before]
        print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]))
