"""Trains model.onnx, a small network that reads 8x8 digits, and writes a sample for it.

The training set is "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak (UCI
Machine Learning Repository, CC BY 4.0), in the copy that scikit-learn ships. Run it with

    tests/with-python examples/digits/requirements.txt examples/digits/train.py
"""

from pathlib import Path

import numpy as np
import onnxruntime
import torch
from sklearn.datasets import load_digits
from torch import nn

HERE = Path(__file__).parent
HELD_OUT = 297

# Not from the data set.
SEVEN = """
.######.
.....##.
....##..
..#####.
...##...
...##...
..##....
..##....
"""


def make_network() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Dropout(0.2), nn.Linear(64, 10)),
    )


def train(network: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> None:
    optimiser = torch.optim.AdamW(network.parameters(), lr=3e-3)
    for _ in range(40):
        for batch in torch.randperm(len(images)).split(50):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(images[batch]), labels[batch]).backward()
            optimiser.step()


def write_sample(model: Path) -> None:
    image = np.array([[[[pixel == "#" for pixel in row] for row in SEVEN.split()]]], np.float32)
    (HERE / "seven").mkdir(exist_ok=True)
    np.save(HERE / "seven" / "image.npy", image)
    expected = onnxruntime.InferenceSession(str(model)).run(None, {"image": image})[0]
    np.save(HERE / "seven" / "probabilities.npy", expected)


def main() -> None:
    torch.manual_seed(0)
    digits = load_digits()
    images = torch.tensor(digits.images / 16, dtype=torch.float32).unsqueeze(1)
    labels = torch.tensor(digits.target)
    network = make_network()
    train(network, images[:-HELD_OUT], labels[:-HELD_OUT])
    classifier = nn.Sequential(network, nn.Softmax(dim=1)).eval()
    right = classifier(images[-HELD_OUT:]).argmax(dim=1) == labels[-HELD_OUT:]
    print(f"{int(right.sum())} of {HELD_OUT} held-out digits are read correctly")
    torch.onnx.export(
        classifier,
        (images[:1],),
        HERE / "model.onnx",
        input_names=["image"],
        output_names=["probabilities"],
        opset_version=17,
        dynamo=False,
    )
    write_sample(HERE / "model.onnx")


if __name__ == "__main__":
    main()
