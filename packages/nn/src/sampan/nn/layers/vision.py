"""Layers that resize, rearrange or unpool images."""

from __future__ import annotations

from sampan.core import Tensor, ops
from sampan.core.arguments import IntsLike
from sampan.nn import functional as F
from sampan.nn.functional.vision import ScaleLike, interpolate
from sampan.nn.layer import Layer
from sampan.nn.layers._applying import Applying

__all__ = [
    "ChannelShuffle",
    "Fold",
    "FractionalMaxPool2D",
    "FractionalMaxPool3D",
    "LPPool1D",
    "LPPool2D",
    "LocalResponseNorm",
    "MaxUnPool1D",
    "MaxUnPool2D",
    "MaxUnPool3D",
    "PixelShuffle",
    "PixelUnshuffle",
    "Unflatten",
    "Unfold",
    "Upsample",
    "UpsamplingBilinear2D",
    "UpsamplingNearest2D",
]


class Upsample(Layer):
    """Resizes its input. `interpolate` describes the settings."""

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


class PixelShuffle(Applying, function=F.pixel_shuffle):
    """Computes `functional.pixel_shuffle`."""


class PixelUnshuffle(Applying, function=F.pixel_unshuffle):
    """Computes `functional.pixel_unshuffle`."""


class ChannelShuffle(Applying, function=F.channel_shuffle):
    """Computes `functional.channel_shuffle`."""


class Unflatten(Applying, function=ops.unflatten):
    """Computes `unflatten`."""


class Unfold(
    Applying, function=F.unfold, order=["kernel_sizes", "dilations", "paddings", "strides"]
):
    """Computes `functional.unfold`."""


class Fold(
    Applying,
    function=F.fold,
    order=["output_sizes", "kernel_sizes", "dilations", "paddings", "strides"],
):
    """Computes `functional.fold`."""


class LocalResponseNorm(Applying, function=F.local_response_norm):
    """Computes `functional.local_response_norm`."""


class LPPool1D(Applying, function=F.lp_pool1d):
    """Computes `functional.lp_pool1d`."""


class LPPool2D(Applying, function=F.lp_pool2d):
    """Computes `functional.lp_pool2d`."""


class FractionalMaxPool2D(Applying, function=F.fractional_max_pool2d):
    """Computes `functional.fractional_max_pool2d`."""


class FractionalMaxPool3D(Applying, function=F.fractional_max_pool3d):
    """Computes `functional.fractional_max_pool3d`."""


class MaxUnPool1D(Applying, function=F.max_unpool1d, inputs=2):
    """Computes `functional.max_unpool1d`."""


class MaxUnPool2D(Applying, function=F.max_unpool2d, inputs=2):
    """Computes `functional.max_unpool2d`."""


class MaxUnPool3D(Applying, function=F.max_unpool3d, inputs=2):
    """Computes `functional.max_unpool3d`."""
