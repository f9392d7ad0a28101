"""Layers that resize images or rearrange their pixels."""

from __future__ import annotations

from sampan.core import Tensor
from sampan.core.arguments import IntsLike
from sampan.nn import functional as F
from sampan.nn.functional.vision import ScaleLike, interpolate
from sampan.nn.layer import Layer
from sampan.nn.layers.functional_layer import FunctionalLayer

__all__ = [
    "ChannelShuffle",
    "Fold",
    "PixelShuffle",
    "PixelUnshuffle",
    "Unfold",
    "Upsample",
    "UpsamplingBilinear2D",
    "UpsamplingNearest2D",
]


class Upsample(Layer):
    """Resizes the spatial axes of its input.

    Args:
        size, scale_factor: The new sizes, or else the factors on the old ones.
        mode, align_corners, align_mode, data_format, recompute_scale_factor: As in
            `functional.interpolate`.

    >>> paddle.nn.Upsample(scale_factor=2, mode="bilinear")(paddle.ones([1, 3, 4, 4])).shape
    [1, 3, 8, 8]
    """

    def __init__(
        self,
        size: IntsLike | None = None,
        scale_factor: ScaleLike | None = None,
        mode: str = "nearest",
        align_corners: bool = False,
        align_mode: int = 0,
        data_format: str | None = None,
        recompute_scale_factor: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.size, self.scale_factor, self.mode = size, scale_factor, mode
        self.align_corners, self.align_mode = align_corners, align_mode
        self.data_format, self.recompute_scale_factor = data_format, recompute_scale_factor

    def forward(self, x: Tensor) -> Tensor:
        """Return ``x`` resized."""
        return interpolate(
            x,
            self.size,
            self.scale_factor,
            self.mode,
            self.align_corners,
            self.align_mode,
            self.data_format,
            self.recompute_scale_factor,
        )

    def extra_repr(self) -> str:
        """Return the target and the mode."""
        target = f"scale_factor={self.scale_factor}" if self.size is None else f"size={self.size}"
        return f"{target}, mode={self.mode}"


class UpsamplingNearest2D(Upsample):
    """Resizes images by repeating or skipping pixels."""

    def __init__(
        self,
        size: IntsLike | None = None,
        scale_factor: ScaleLike | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(size, scale_factor, data_format=data_format)


class UpsamplingBilinear2D(Upsample):
    """Resizes images bilinearly, with the corners aligned."""

    def __init__(
        self,
        size: IntsLike | None = None,
        scale_factor: ScaleLike | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(size, scale_factor, "bilinear", True, data_format=data_format)


class PixelShuffle(FunctionalLayer, function=F.pixel_shuffle):
    """Computes `functional.pixel_shuffle`."""


class PixelUnshuffle(FunctionalLayer, function=F.pixel_unshuffle):
    """Computes `functional.pixel_unshuffle`."""


class ChannelShuffle(FunctionalLayer, function=F.channel_shuffle):
    """Computes `functional.channel_shuffle`."""


class Unfold(
    FunctionalLayer, function=F.unfold, order=["kernel_sizes", "dilations", "paddings", "strides"]
):
    """Computes `functional.unfold`."""


class Fold(
    FunctionalLayer,
    function=F.fold,
    order=["output_sizes", "kernel_sizes", "dilations", "paddings", "strides"],
):
    """Computes `functional.fold`."""
