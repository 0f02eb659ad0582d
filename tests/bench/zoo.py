"""Checks large exported models against onnxruntime: ONNX's "light" zoo, MiniLM, a ViT and a GPT-2.

It downloads the last three from Hugging Face, and exports two with both of torch's exporters.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import huggingface_hub
import numpy as np
import onnx
import torch
import transformers

from oracle.common import ONNCC, Array, run_model, session, worst_error

MAX_ERROR = 1e-4
LIGHT = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"
Case = tuple[str, Path, dict[str, Array]]

numbers = np.random.default_rng(0)
IMAGE = numbers.standard_normal((1, 3, 224, 224), dtype=np.float32)
TOKENS = numbers.integers(1000, 20000, (2, 24))
MASK = (np.arange(24) < np.array([[24], [17]])).astype(np.int64)


def with_random_weights(path: Path, folder: Path) -> Path:
    """The light models fill each weight with one number, which makes every class score the same."""
    model = onnx.load(path)
    shapes = {t.name: onnx.numpy_helper.to_array(t) for t in model.graph.initializer}
    variances = {n.input[4] for n in model.graph.node if n.op_type == "BatchNormalization"}
    for node in model.graph.node:
        if node.op_type == "ConstantOfShape":
            shape = shapes[node.input[0]]
            weights = numbers.standard_normal(shape, np.float32) / np.sqrt(np.prod(shape[1:]))
            weights = 1 + np.abs(weights) if node.output[0] in variances else weights
            value = onnx.numpy_helper.from_array(weights.astype(np.float32))
            node.CopyFrom(onnx.helper.make_node("Constant", [], node.output, value=value))
    if model.graph.node[-1].op_type == "Softmax":
        last = model.graph.node[-1]
        last.CopyFrom(onnx.helper.make_node("Identity", last.input, last.output))
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "light.onnx")
    return folder / "light.onnx"


def light_models(folder: Path) -> Iterator[Case]:
    for path in sorted(LIGHT.glob("*.onnx")):
        inputs = {session(path, optimise=False).get_inputs()[0].name: IMAGE}
        yield path.stem, path, inputs
        yield f"{path.stem}, logits of random weights", with_random_weights(path, folder), inputs


def minilm() -> Iterator[Case]:
    path = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    inputs = {"input_ids": TOKENS, "attention_mask": MASK, "token_type_ids": 0 * TOKENS}
    yield "all-MiniLM-L6-v2", Path(path), inputs


def exported(
    name: str, network: torch.nn.Module, inputs: dict[str, Array], folder: Path
) -> Iterator[Case]:
    """The exporters take positional inputs and want a tensor back."""
    forward = network.forward
    network.forward = lambda *tensors: forward(**dict(zip(inputs, tensors, strict=True))).logits
    for exporter in ("torchscript", "dynamo"):
        path = folder / f"{name}-{exporter}" / "model.onnx"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            examples = tuple(map(torch.from_numpy, inputs.values()))
            torch.onnx.export(
                network.eval(),
                examples,
                path,
                input_names=list(inputs),
                dynamo=exporter == "dynamo",
                verbose=False,
            )
        yield path.parent.name, path, inputs


def all_cases(folder: Path) -> Iterator[Case]:
    yield from light_models(folder)
    yield from minilm()
    vit = transformers.AutoModelForImageClassification.from_pretrained(
        "google/vit-base-patch16-224"
    )
    yield from exported("vit-base", vit, {"pixel_values": IMAGE}, folder)
    gpt2 = transformers.AutoModelForCausalLM.from_pretrained(
        "openai-community/gpt2", use_cache=False
    )
    yield from exported("gpt2", gpt2, {"input_ids": TOKENS, "attention_mask": MASK}, folder)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(ONNCC).parent / "bench-models")
    errors = []
    for name, path, inputs in all_cases(parser.parse_args().folder):
        expected = session(path, optimise=False).run(None, inputs)
        with tempfile.TemporaryDirectory() as scratch:
            errors.append(
                worst_error(run_model(path, inputs, Path(scratch), "-t", "x86"), expected)
            )
        print(f"{name}: relative error {errors[-1]:.1e}", flush=True)
    return int(max(errors) > MAX_ERROR)


if __name__ == "__main__":
    sys.exit(main())
