"""Layers that add noise in training mode."""

from sampan.nn import functional as F
from sampan.nn.layers._applying import Applying

__all__ = ["AlphaDropout", "FeatureAlphaDropout", "RReLU"]


class AlphaDropout(Applying, function=F.alpha_dropout):
    """Computes `functional.alpha_dropout`."""


class FeatureAlphaDropout(Applying, function=F.feature_alpha_dropout):
    """Computes `functional.feature_alpha_dropout`."""


class RReLU(Applying, function=F.rrelu):
    """Computes `functional.rrelu`."""
