"""Times `onncc submit`, and measures its peak memory: on large graphs, and on any models named."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from oracle.common import ONNCC

Nodes = list[onnx.NodeProto]


def residual_chain(count: int) -> Nodes:
    nodes = [helper.make_node("Relu", ["x"], ["v0"])]
    for i in range(0, count - 4, 4):
        nodes += [
            helper.make_node("Conv", [f"v{i}", "w"], [f"v{i + 1}"]),
            helper.make_node("Add", [f"v{i + 1}", f"v{i}"], [f"v{i + 2}"]),
            helper.make_node("Relu", [f"v{i + 2}"], [f"v{i + 3}"]),
            helper.make_node("Softmax", [f"v{i + 3}"], [f"v{i + 4}"], axis=1),
        ]
    return nodes


def reversed_chain(count: int) -> Nodes:
    nodes = residual_chain(count)
    return [*nodes[-2::-1], nodes[-1]]


def wide_fan(count: int) -> Nodes:
    """Every branch is live at once."""
    nodes = [helper.make_node("Sin", ["x"], [f"v{i}"]) for i in range(count - 1)]
    return [*nodes, helper.make_node("Concat", [n.output[0] for n in nodes], ["y"], axis=1)]


def save(nodes: Nodes, path: Path) -> None:
    kind = onnx.TensorProto.FLOAT
    graph = helper.make_graph(
        nodes,
        "scale",
        [helper.make_tensor_value_info("x", kind, [1, 4, 4, 4])],
        [helper.make_tensor_value_info(nodes[-1].output[0], kind, None)],
        [onnx.numpy_helper.from_array(np.ones((4, 4, 1, 1), np.float32), "w")],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


def submit(model: Path, bundle: Path) -> tuple[float, float]:
    """Seconds, and the largest process's peak in MB. GNU time's own small process is the parent,
    because a child of this one would start with our memory on its record."""
    command = [ONNCC, "submit", str(model), "-t", "x86", "-o", str(bundle), "--no-daemon"]
    start = time.perf_counter()
    done = subprocess.run(["time", "-f%M", *command], capture_output=True, check=True)
    return time.perf_counter() - start, int(done.stderr.split()[-1]) / 1000


def main() -> None:
    print("| Graph | 10,000 nodes | 100,000 nodes | Growth |\n|---|--:|--:|--:|")
    shapes: list[Callable[[int], Nodes]] = [residual_chain, reversed_chain, wide_fan]
    with tempfile.TemporaryDirectory() as name:
        model, bundle = Path(name, "model.onnx"), Path(name, "bundle")
        for shape in shapes:
            figures = []
            for count in (10_000, 100_000):
                save(shape(count), model)
                figures.append(min(submit(model, bundle) for _ in range(3)))
            cells = [f"{seconds:.2f} s, {peak:.0f} MB" for seconds, peak in figures]
            growth = ", ".join(
                f"{large / small:.1f}x" for small, large in zip(*figures, strict=True)
            )
            print(f"| {shape.__name__} | {' | '.join(cells)} | {growth} |", flush=True)
        for path in map(Path, sys.argv[1:]):
            seconds, peak = min(submit(path, bundle) for _ in range(3))
            share = peak * 1e6 / path.stat().st_size
            print(f"{path.name}: {seconds:.2f} s, {peak:.0f} MB, {share:.1f}x the file")


if __name__ == "__main__":
    main()
