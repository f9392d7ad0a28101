"""Runs saved models, with their weights folded and packed once."""

from sampan.inference.config import Config, PrecisionType
from sampan.inference.predictor import Handle, Predictor, create_predictor

__all__ = ["Config", "Handle", "PrecisionType", "Predictor", "create_predictor"]
