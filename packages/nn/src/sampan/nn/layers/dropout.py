"""Layers that zero random elements in training mode."""

from __future__ import annotations

from sampan.core import Tensor
from sampan.core.arguments import IntsLike
from sampan.nn import functional as F
from sampan.nn.functional.dropout import dropout, dropout2d, dropout3d
from sampan.nn.layer import Layer
from sampan.nn.layers.functional_layer import FunctionalLayer

__all__ = ["AlphaDropout", "Dropout", "Dropout2D", "Dropout3D", "FeatureAlphaDropout"]


class Dropout(Layer):
    """Zeroes elements at random in training mode, and scales up the others.

    Args:
        p: The probability of a zero.
        inplace, axis, mode: As in `functional.dropout`.

    >>> sorted(set(paddle.nn.Dropout(0.5)(paddle.ones([100])).tolist()))
    [0.0, 2.0]
    """

    def __init__(
        self,
        p: float = 0.5,
        inplace: bool | IntsLike | None = False,
        axis: IntsLike | None = None,
        mode: str = "upscale_in_train",
        name: str | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(
            inplace, bool
        ):  # Paddle 2 has the axis and the mode one position earlier.
            if isinstance(axis, str):
                axis, mode = None, axis
            inplace, axis = False, inplace if axis is None else axis
        self.p, self.inplace, self.axis, self.mode, self.name = p, inplace, axis, mode, name

    def forward(self, input: Tensor) -> Tensor:
        """Drop elements of ``input``, if training."""
        return dropout(input, self.p, self.axis, self.training, self.inplace, self.mode)

    def extra_repr(self) -> str:
        """Return the settings."""
        return f"p={self.p}, axis={self.axis}, mode={self.mode}, inplace={self.inplace}"


class _ChannelDropout(Layer):
    def __init__(self, p: float, data_format: str, name: str | None) -> None:
        super().__init__()
        self.p, self.data_format, self.name = p, data_format, name

    def extra_repr(self) -> str:
        return f"p={self.p}, data_format={self.data_format}"


class Dropout2D(_ChannelDropout):
    """Zeroes whole channels of each image with probability ``p``, and scales up the others."""

    def __init__(self, p: float = 0.5, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(p, data_format, name)

    def forward(self, input: Tensor) -> Tensor:
        """Drop channels of ``input``, if training."""
        return dropout2d(input, self.p, self.training, self.data_format)


class Dropout3D(_ChannelDropout):
    """Zeroes whole channels of each volume with probability ``p``, and scales up the others."""

    def __init__(self, p: float = 0.5, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__(p, data_format, name)

    def forward(self, input: Tensor) -> Tensor:
        """Drop channels of ``input``, if training."""
        return dropout3d(input, self.p, self.training, self.data_format)


class AlphaDropout(FunctionalLayer, function=F.alpha_dropout):
    """Computes `functional.alpha_dropout`."""


class FeatureAlphaDropout(FunctionalLayer, function=F.feature_alpha_dropout):
    """Computes `functional.feature_alpha_dropout`."""
