"""Layers that pool over windows. `sampan.nn.functional.pooling` describes their arguments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sampan.core import Tensor
from sampan.core.arguments import IntsLike
from sampan.nn import functional as F
from sampan.nn.functional import pooling
from sampan.nn.functional.pooling import OutputSize, PaddingLike
from sampan.nn.layer import Layer
from sampan.nn.layers.functional_layer import FunctionalLayer

__all__ = [
    "AdaptiveAvgPool1D",
    "AdaptiveAvgPool2D",
    "AdaptiveAvgPool3D",
    "AdaptiveMaxPool1D",
    "AdaptiveMaxPool2D",
    "AdaptiveMaxPool3D",
    "AvgPool1D",
    "AvgPool2D",
    "AvgPool3D",
    "FractionalMaxPool2D",
    "FractionalMaxPool3D",
    "LPPool1D",
    "LPPool2D",
    "MaxPool1D",
    "MaxPool2D",
    "MaxPool3D",
    "MaxUnPool1D",
    "MaxUnPool2D",
    "MaxUnPool3D",
]


def _alias(name: str) -> property:
    return property(lambda self: getattr(self, name), lambda self, new: setattr(self, name, new))


class _Pool(Layer):
    """Keeps the arguments of the function that it calls, as attributes of the same names."""

    # Paddle's layers have some under these names, which libraries use.
    ksize, divisor = _alias("kernel_size"), _alias("divisor_override")
    _output_size, _data_format = _alias("output_size"), _alias("data_format")
    _return_mask, _name = _alias("return_mask"), None

    def __init__(self, function: Callable[..., Any], **arguments: Any) -> None:
        super().__init__()
        self._function, self._argument_names = function, tuple(arguments)
        vars(self).update(arguments)

    def forward(self, x: Tensor) -> Any:
        """Return ``x`` pooled."""
        return self._function(x, *[getattr(self, name) for name in self._argument_names])

    def extra_repr(self) -> str:
        """Return the sizes of the windows."""
        shown = ("kernel_size", "stride", "padding", "output_size")
        return ", ".join(f"{n}={getattr(self, n)}" for n in self._argument_names if n in shown)


class MaxPool1D(_Pool):
    """Takes the maximum of each window that slides over a sequence."""

    def __init__(
        self,
        kernel_size: IntsLike,
        stride: IntsLike | None = None,
        padding: PaddingLike = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            pooling.max_pool1d,
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            return_mask=return_mask,
            ceil_mode=ceil_mode,
        )


class MaxPool2D(_Pool):
    """Takes the maximum of each window that slides over an image.

    Args:
        kernel_size: The window's size, as one number or as height and width.
        stride: The step between windows, by default their size.
        padding: As in `functional.conv2d`.
        return_mask: Whether to return each maximum's flat position in its image too.
        ceil_mode: Whether to round the output's size up, keeping a last window that sticks out.
        data_format: "NCHW", or "NHWC" for channels last.

    >>> paddle.nn.MaxPool2D(2)(paddle.to_tensor([[[[1.0, 2.0], [3.0, 4.0]]]])).tolist()
    [[[[4.0]]]]
    """

    def __init__(
        self,
        kernel_size: IntsLike,
        stride: IntsLike | None = None,
        padding: PaddingLike = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            pooling.max_pool2d,
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            return_mask=return_mask,
            ceil_mode=ceil_mode,
            data_format=data_format,
        )


class MaxPool3D(_Pool):
    """Takes the maximum of each window that slides over a volume."""

    def __init__(
        self,
        kernel_size: IntsLike,
        stride: IntsLike | None = None,
        padding: PaddingLike = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            pooling.max_pool3d,
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            return_mask=return_mask,
            ceil_mode=ceil_mode,
            data_format=data_format,
        )


class AvgPool1D(_Pool):
    """Takes the average of each window that slides over a sequence."""

    def __init__(
        self,
        kernel_size: IntsLike,
        stride: IntsLike | None = None,
        padding: PaddingLike = 0,
        exclusive: bool = True,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            pooling.avg_pool1d,
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            exclusive=exclusive,
            ceil_mode=ceil_mode,
        )


class AvgPool2D(_Pool):
    """Takes the average of each window that slides over an image.

    Args:
        kernel_size: The window's size, as one number or as height and width.
        stride: The step between windows, by default their size.
        padding: As in `functional.conv2d`.
        ceil_mode: Whether to round the output's size up, keeping a last window that sticks out.
        exclusive: Whether the average leaves out the padding.
        divisor_override: A number to divide each sum by, in place of the window's size.
        data_format: "NCHW", or "NHWC" for channels last.

    >>> paddle.nn.AvgPool2D(2)(paddle.to_tensor([[[[1.0, 2.0], [3.0, 4.0]]]])).tolist()
    [[[[2.5]]]]
    """

    def __init__(
        self,
        kernel_size: IntsLike,
        stride: IntsLike | None = None,
        padding: PaddingLike = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: float | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            pooling.avg_pool2d,
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            ceil_mode=ceil_mode,
            exclusive=exclusive,
            divisor_override=divisor_override,
            data_format=data_format,
        )


class AvgPool3D(_Pool):
    """Takes the average of each window that slides over a volume."""

    def __init__(
        self,
        kernel_size: IntsLike,
        stride: IntsLike | None = None,
        padding: PaddingLike = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: float | None = None,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            pooling.avg_pool3d,
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            ceil_mode=ceil_mode,
            exclusive=exclusive,
            divisor_override=divisor_override,
            data_format=data_format,
        )


class AdaptiveMaxPool1D(_Pool):
    """Takes the maximum of each of ``output_size`` windows that cover a sequence."""

    def __init__(
        self, output_size: OutputSize, return_mask: bool = False, name: str | None = None
    ) -> None:
        super().__init__(
            pooling.adaptive_max_pool1d, output_size=output_size, return_mask=return_mask
        )


class AdaptiveMaxPool2D(_Pool):
    """Takes the maximum of each of ``output_size`` windows that cover an image."""

    def __init__(
        self, output_size: OutputSize, return_mask: bool = False, name: str | None = None
    ) -> None:
        super().__init__(
            pooling.adaptive_max_pool2d, output_size=output_size, return_mask=return_mask
        )


class AdaptiveMaxPool3D(_Pool):
    """Takes the maximum of each of ``output_size`` windows that cover a volume."""

    def __init__(
        self, output_size: OutputSize, return_mask: bool = False, name: str | None = None
    ) -> None:
        super().__init__(
            pooling.adaptive_max_pool3d, output_size=output_size, return_mask=return_mask
        )


class AdaptiveAvgPool1D(_Pool):
    """Takes the average of each of ``output_size`` windows that cover a sequence."""

    def __init__(self, output_size: OutputSize, name: str | None = None) -> None:
        super().__init__(pooling.adaptive_avg_pool1d, output_size=output_size)


class AdaptiveAvgPool2D(_Pool):
    """Takes the average of each of ``output_size`` windows that cover an image.

    Args:
        output_size: One number, or a height and a width, of which None keeps the input's.
        data_format: "NCHW", or "NHWC" for channels last.

    >>> paddle.nn.AdaptiveAvgPool2D(1)(paddle.ones([2, 8, 7, 5])).shape
    [2, 8, 1, 1]
    """

    def __init__(
        self, output_size: OutputSize, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(
            pooling.adaptive_avg_pool2d, output_size=output_size, data_format=data_format
        )


class AdaptiveAvgPool3D(_Pool):
    """Takes the average of each of ``output_size`` windows that cover a volume."""

    def __init__(
        self, output_size: OutputSize, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(
            pooling.adaptive_avg_pool3d, output_size=output_size, data_format=data_format
        )


class LPPool1D(FunctionalLayer, function=F.lp_pool1d):
    """Computes `functional.lp_pool1d`."""


class LPPool2D(FunctionalLayer, function=F.lp_pool2d):
    """Computes `functional.lp_pool2d`."""


class FractionalMaxPool2D(FunctionalLayer, function=F.fractional_max_pool2d):
    """Computes `functional.fractional_max_pool2d`."""


class FractionalMaxPool3D(FunctionalLayer, function=F.fractional_max_pool3d):
    """Computes `functional.fractional_max_pool3d`."""


class MaxUnPool1D(FunctionalLayer, function=F.max_unpool1d, inputs=2):
    """Computes `functional.max_unpool1d`."""


class MaxUnPool2D(FunctionalLayer, function=F.max_unpool2d, inputs=2):
    """Computes `functional.max_unpool2d`."""


class MaxUnPool3D(FunctionalLayer, function=F.max_unpool3d, inputs=2):
    """Computes `functional.max_unpool3d`."""
