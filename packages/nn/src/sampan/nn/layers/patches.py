"""Layers that rearrange, pool or unpool the patches of images."""

from sampan.core import ops
from sampan.nn import functional as F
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
]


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
