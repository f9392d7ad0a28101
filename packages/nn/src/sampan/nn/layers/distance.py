"""Layers that measure distances and similarities between vectors."""

from __future__ import annotations

from sampan.nn import functional as F
from sampan.nn.layers.functional_layer import FunctionalLayer

__all__ = ["CosineSimilarity", "PairwiseDistance"]


class CosineSimilarity(FunctionalLayer, function=F.cosine_similarity, inputs=2):
    """Computes `functional.cosine_similarity`."""


class PairwiseDistance(FunctionalLayer, function=F.pairwise_distance, inputs=2):
    """Computes `functional.pairwise_distance`."""
