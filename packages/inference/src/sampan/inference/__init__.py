"""Saves, loads and serves Paddle models of every era."""

from sampan.inference.config import Config, PrecisionType
from sampan.inference.model_io import convert_model, load_inference_model, save_inference_model
from sampan.inference.predictor import Handle, Predictor, create_predictor

__all__ = [
    "Config",
    "Handle",
    "PrecisionType",
    "Predictor",
    "convert_model",
    "create_predictor",
    "load_inference_model",
    "save_inference_model",
]
