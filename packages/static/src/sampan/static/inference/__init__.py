"""Runs saved models, with their weights folded and packed once."""

from sampan.static.inference._config import Config, PrecisionType
from sampan.static.inference._predictor import Handle, Predictor, create_predictor

__all__ = ["Config", "Handle", "PrecisionType", "Predictor", "create_predictor"]
