"""The benchmark networks, exported with torch the first time that they are asked for."""

from pathlib import Path

import numpy as np
import onnx
import timm
import torch
import torchvision
import transformers

from oracle.common import Array
from oracle.runtime_quantiser import quantise

FLOAT_MODELS = [
    "squeezenet1_1",
    "mobilenet_v2",
    "efficientnet_b0",
    "resnet18",
    "densenet121",
    "resnet50",
    "vgg16",
    "vit_tiny_patch16_224",
    "minilm",
]
INT8_MODELS = ["resnet50-int8", "mobilenet_v2-int8"]
OTHER_MODELS = [
    "alexnet",
    "googlenet",
    "inception_v3",
    "resnext50_32x4d",
    "regnet_y_400mf",
    "shufflenet_v2_x1_0",
    "mnasnet1_0",
    "mobilenet_v3_large",
    "convnext_tiny",
    "swin_t",
    "lraspp_mobilenet_v3_large",
    "ghostnet_100",
    "repvgg_a0",
    "seresnet18",
    "mixer_s16_224",
    "mobilevit_xs",
]
TRAINED_MODEL = "resnet18.a1_in1k"
INPUT_SHAPE = (1, 3, 224, 224)
TOKENS = 128


class TextEncoder(torch.nn.Module):  # type: ignore[misc]
    """A BERT of MiniLM's size."""

    def __init__(self) -> None:
        super().__init__()
        config = transformers.BertConfig(
            hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
        )
        self.bert = transformers.AutoModel.from_config(config, attn_implementation="eager")

    def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        states: torch.Tensor = self.bert(tokens, attention_mask=mask).last_hidden_state
        return states


def inputs_of(name: str, batch: int = 1, seed: int = 0) -> dict[str, Array]:
    numbers = np.random.default_rng(seed)
    if name != "minilm":
        return {"image": numbers.standard_normal((batch, *INPUT_SHAPE[1:]), dtype=np.float32)}
    mask = np.tile(np.arange(TOKENS) < TOKENS - 9, (batch, 1)).astype(np.int64)
    return {"tokens": numbers.integers(1000, 20000, (batch, TOKENS)), "mask": mask}


def untrained(name: str) -> torch.nn.Module:
    network: torch.nn.Module
    if name in torchvision.models.list_models(torchvision.models.segmentation):
        network = torchvision.models.get_model(name, weights_backbone=None)
    elif name in ("googlenet", "inception_v3"):
        network = torchvision.models.get_model(name, aux_logits=False, init_weights=False)
    elif name in torchvision.models.list_models():
        network = torchvision.models.get_model(name)
    else:
        network = timm.create_model(name)
    return network


def with_random_weights(name: str) -> torch.nn.Module:
    """Normalisation statistics come from real activations, so that no layer's output dies away."""
    if name == "minilm":
        return TextEncoder()
    network = untrained(name)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            torch.nn.init.uniform_(layer.weight, 0.5, 1.5)
            torch.nn.init.uniform_(layer.bias, -0.2, 0.2)
        if isinstance(layer, torch.nn.Linear) and not layer.weight.any():
            layer.reset_parameters()
    with torch.no_grad():
        network.train()(torch.randn(4, *INPUT_SHAPE[1:]))
    return network


def export_float(name: str, batch: int, path: Path) -> None:
    torch.manual_seed(0)
    network = timm.create_model(name, pretrained=True) if "." in name else with_random_weights(name)
    inputs = inputs_of(name, batch)
    examples = tuple(map(torch.from_numpy, inputs.values()))
    torch.onnx.export(
        network.eval(), examples, path, input_names=list(inputs), opset_version=17, dynamo=False
    )


def export_int8(source: Path, path: Path) -> None:
    """torch shares equal initializers through Identity, which the quantiser cannot follow."""
    model = onnx.load(source)
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in [n for n in model.graph.node if n.op_type == "Identity" and n.input[0] in weights]:
        model.graph.initializer.append(weights[node.input[0]])
        model.graph.initializer[-1].name = node.output[0]
        model.graph.node.remove(node)
    onnx.save(model, path)
    quantise(path, path, (inputs_of(source.stem, seed=i) for i in range(8)), per_channel=True)


def export(name: str, folder: Path, batch: int = 1) -> Path:
    """`name` is one of torchvision's or timm's; with a dot, timm's with its trained weights; with
    "-int8", as onnxruntime quantises it."""
    path = folder / (f"{name}.onnx" if batch == 1 else f"{name}-batch{batch}.onnx")
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial.onnx")
        if name.endswith("-int8"):
            export_int8(export(name.removesuffix("-int8"), folder, batch), partial)
        else:
            export_float(name, batch, partial)
        partial.rename(path)
    return path
