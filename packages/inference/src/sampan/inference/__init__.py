"""Saves, loads and serves Paddle models of every era."""

import importlib
from typing import TYPE_CHECKING

from sampan.core import lazy as _lazy
from sampan.inference.config import Config, PrecisionType
from sampan.inference.predictor import Handle, Predictor, create_predictor
from sampan.static.converter import register_converter

if TYPE_CHECKING:
    from sampan.inference.model_io import convert_model, load_inference_model, save_inference_model
    from sampan.inference.quantization.post_training import quantize_model
else:
    __getattr__, __dir__ = _lazy.attach(
        __name__,
        {
            "convert_model": "model_io",
            "load_inference_model": "model_io",
            "quantize_model": "quantization.post_training",
            "save_inference_model": "model_io",
        },
    )

__all__ = [
    "Config",
    "Handle",
    "PrecisionType",
    "Predictor",
    "convert_model",
    "create_predictor",
    "load_inference_model",
    "quantize_model",
    "save_inference_model",
]

register_converter(lambda: importlib.import_module("sampan.inference.program_hooks"))
