"""usage: python -m fuzz.node_seeds FOLDER

Writes ONNX's small node tests there. Inputs that may decide a shape become initialisers.
"""

import sys
from pathlib import Path

import onnx

from oracle.node_suite import SUITE, files_of

MAX_MODEL_BYTES = 1500
MAX_CONSTANT_BYTES = 100


def with_constants(test: Path) -> bytes:
    model = onnx.load(test / "model.onnx")
    inputs = list(zip(model.graph.input, files_of(test, "input"), strict=False))
    for declared, path in inputs[1:] or inputs:
        if declared.type.HasField("tensor_type") and path.stat().st_size <= MAX_CONSTANT_BYTES:
            constant = onnx.load_tensor(path)
            constant.name = declared.name
            model.graph.initializer.append(constant)
    model.graph.name = model.producer_name = ""
    return bytes(model.SerializeToString())


def main() -> None:
    for test in SUITE.iterdir():
        if (test / "model.onnx").stat().st_size <= MAX_MODEL_BYTES:
            (Path(sys.argv[1]) / test.name).write_bytes(with_constants(test))


if __name__ == "__main__":
    main()
