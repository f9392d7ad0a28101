"""Layers on sparse tensors."""

from __future__ import annotations

from paddle import _layer_methods, _lazy
from paddle.sparse.nn import functional
from sampan.nn.layers.functional_layer import FunctionalLayer

__all__ = ["LeakyReLU", "ReLU", "ReLU6", "Softmax"]


class ReLU(FunctionalLayer, function=functional.relu):
    """Computes `functional.relu`."""


class ReLU6(FunctionalLayer, function=functional.relu6):
    """Computes `functional.relu6`."""


class LeakyReLU(FunctionalLayer, function=functional.leaky_relu):
    """Computes `functional.leaky_relu`."""


class Softmax(FunctionalLayer, function=functional.softmax):
    """Computes `functional.softmax`."""


__getattr__, __dir__ = _lazy.attach(__name__)
