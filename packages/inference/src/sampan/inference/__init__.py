"""Saves, loads and serves Paddle models of every era."""

import importlib

from sampan.inference.config import Config, PrecisionType
from sampan.inference.model_io import convert_model, load_inference_model, save_inference_model
from sampan.inference.predictor import Handle, Predictor, create_predictor
from sampan.inference.quantization.post_training import quantize_model
from sampan.static.converter import register_converter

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
