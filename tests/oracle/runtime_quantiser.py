"""onnxruntime's static quantiser, as a peer and as a maker of quantised models."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from onnxruntime import quantization

from oracle.common import Array


class Samples:
    def __init__(self, samples: Iterable[dict[str, Array]]) -> None:
        self.rest = iter(samples)

    def get_next(self) -> dict[str, Array] | None:
        return next(self.rest, None)


def quantise(
    model: Path,
    result: Path,
    samples: Iterable[dict[str, Array]],
    *,
    dialect: str = "QDQ",
    activations: str = "QUInt8",
    weights: str = "QInt8",
    method: str = "MinMax",
    **options: Any,
) -> Path:
    logging.disable(logging.WARNING)
    quantization.quantize_static(
        model,
        result,
        Samples(samples),
        quant_format=quantization.QuantFormat[dialect],
        activation_type=quantization.QuantType[activations],
        weight_type=quantization.QuantType[weights],
        calibrate_method=quantization.CalibrationMethod[method],
        **options,
    )
    return result
