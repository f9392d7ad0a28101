"""Layers that turn scores into probabilities."""

from __future__ import annotations

from sampan.core import Tensor
from sampan.nn._layer import Layer
from sampan.nn.functional.softmax import log_softmax, softmax

__all__ = ["LogSoftmax", "Softmax", "Softmax2D"]


class _AlongAxis(Layer):
    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__()
        self._axis, self._name = axis, name

    def extra_repr(self) -> str:
        return f"axis={self._axis}"


class Softmax(_AlongAxis):
    """Scales ``exp(x)`` to sum to 1 along ``axis``."""

    def forward(self, x: Tensor) -> Tensor:
        """Return the probabilities."""
        return softmax(x, self._axis)


class LogSoftmax(_AlongAxis):
    """Computes the logarithm of `Softmax`, exact even where that underflows."""

    def forward(self, x: Tensor) -> Tensor:
        """Return the log-probabilities."""
        return log_softmax(x, self._axis)


class Softmax2D(Softmax):
    """A `Softmax` over the channels of images."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(-3, name)
