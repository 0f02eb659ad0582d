"""The benchmark networks, exported with torch the first time that they are asked for."""

from pathlib import Path

import timm
import torch
import torchvision

SPEED_MODELS = ["resnet18", "resnet50", "mobilenet_v2", "squeezenet1_1", "densenet121"]
TRAINED_MODEL = "resnet18.a1_in1k"
INPUT_SHAPE = (1, 3, 224, 224)


def with_random_weights(name: str) -> torch.nn.Module:
    """Normalisation statistics come from real activations, so that no layer's output dies away."""
    network: torch.nn.Module = torchvision.models.get_model(name)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            torch.nn.init.uniform_(layer.weight, 0.5, 1.5)
            torch.nn.init.uniform_(layer.bias, -0.2, 0.2)
    with torch.no_grad():
        network.train()(torch.randn(4, *INPUT_SHAPE[1:]))
    return network


def export(name: str, folder: Path) -> Path:
    """`name` is one of torchvision's, or with a dot one of timm's with its trained weights."""
    path = folder / f"{name}.onnx"
    if not path.exists():
        torch.manual_seed(0)
        trained = "." in name
        network = timm.create_model(name, pretrained=True) if trained else with_random_weights(name)
        folder.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        example = (torch.zeros(INPUT_SHAPE),)
        torch.onnx.export(
            network.eval(), example, partial, input_names=["image"], opset_version=17, dynamo=False
        )
        partial.rename(path)
    return path
