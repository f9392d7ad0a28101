"""Convolution layers. `sampan.nn.functional.conv` lists the ways to write a padding."""

from __future__ import annotations

import math
from typing import ClassVar

from sampan.core import Tensor
from sampan.core.arguments import IntsLike, as_int
from sampan.core.ops.nn.window import SAME
from sampan.core.ops.pad import pad_axes
from sampan.nn.functional.arguments import as_padding, as_per_axis, is_channels_last
from sampan.nn.functional.conv import PaddingLike, convolve, convolve_transposed
from sampan.nn.initializer import Normal
from sampan.nn.layer import Layer
from sampan.nn.parameters import ParamAttrLike

__all__ = ["Conv1D", "Conv1DTranspose", "Conv2D", "Conv2DTranspose", "Conv3D", "Conv3DTranspose"]

_PADDING_MODES = ("zeros", "reflect", "replicate", "circular")


class _ConvBase(Layer):
    """The parameters and settings, under Paddle's names, which model libraries read."""

    _rank: ClassVar[int]
    _is_transposed: ClassVar[bool] = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntsLike,
        stride: IntsLike,
        padding: PaddingLike,
        dilation: IntsLike,
        groups: int,
        weight_attr: ParamAttrLike,
        bias_attr: ParamAttrLike,
        data_format: str,
        padding_mode: str = "zeros",
        output_padding: IntsLike = 0,
    ) -> None:
        super().__init__()
        name, rank = type(self).__name__, self._rank
        self._in_channels = as_int(name, "in_channels", in_channels)
        self._out_channels = as_int(name, "out_channels", out_channels)
        self._kernel_size = list(as_per_axis(name, "kernel_size", kernel_size, rank))
        self._stride = list(as_per_axis(name, "stride", stride, rank))
        self._dilation = list(as_per_axis(name, "dilation", dilation, rank))
        self._groups = as_int(name, "groups", groups)
        self._padding, self._padding_mode, self._data_format = padding, padding_mode, data_format
        self._param_attr, self._bias_attr = weight_attr, bias_attr
        self.output_padding = output_padding
        self._validate(name)

        channels = [self._out_channels, self._in_channels][:: -1 if self._is_transposed else 1]
        fan_in = self._in_channels * math.prod(self._kernel_size)
        self.weight = self.create_parameter(
            [channels[0], channels[1] // self._groups, *self._kernel_size],
            weight_attr,
            default_initializer=None if self._is_transposed else Normal(0, math.sqrt(2 / fan_in)),
        )
        self.bias = self.create_parameter([self._out_channels], bias_attr, is_bias=True)

    def _validate(self, name: str) -> None:
        inputs, outputs, groups = self._in_channels, self._out_channels, self._groups
        if min(inputs, outputs, groups) < 1 or inputs % groups or outputs % groups:
            raise ValueError(
                f"{name}: in_channels ({inputs}) and out_channels ({outputs}) must be positive "
                f"and divisible by groups ({groups})."
            )
        if self._param_attr is False:
            raise ValueError(f"{name}: weight_attr is False, but the layer needs its weight.")
        if self._padding_mode not in _PADDING_MODES:
            raise ValueError(
                f"{name}: padding_mode is {self._padding_mode!r}, but must be one of "
                f"{_PADDING_MODES}."
            )
        self._padding_pairs()

    def _padding_pairs(self) -> list[tuple[int, int]]:
        """Return the padding for each axis of the input, or none if the convolution adds it."""
        name = type(self).__name__
        channels_last = is_channels_last(name, self._data_format, self._rank)
        amounts = as_padding(name, self._padding, self._rank, channels_last)
        if self._padding_mode == "zeros":
            return []
        if amounts is SAME:
            raise TypeError(
                f"{name}: padding is {self._padding!r}, but padding_mode {self._padding_mode!r} "
                "needs explicit amounts."
            )
        pairs = [(0, 0), *zip(amounts[::2], amounts[1::2], strict=True)]
        pairs.insert(len(pairs) if channels_last else 1, (0, 0))
        return pairs

    def extra_repr(self) -> str:
        """Return the sizes, and the settings that differ from their defaults."""
        ones = [1] * self._rank
        settings = [
            ("kernel_size", self._kernel_size, None),
            ("stride", self._stride, ones),
            ("padding", self._padding, 0),
            ("padding_mode", self._padding_mode, "zeros"),
            ("output_padding", self.output_padding, 0),
            ("dilation", self._dilation, ones),
            ("groups", self._groups, 1),
            ("data_format", self._data_format, None),
        ]
        changed = [f"{name}={value}" for name, value, default in settings if value != default]
        return ", ".join([str(self._in_channels), str(self._out_channels), *changed])


class _Conv(_ConvBase):
    def forward(self, x: Tensor) -> Tensor:
        """Return the convolution of ``x`` with the weight, plus the bias."""
        padding = self._padding
        if self._padding_mode != "zeros":
            x, padding = pad_axes(x, self._padding_pairs(), self._padding_mode), 0
        return convolve(
            self._rank,
            x,
            self.weight,
            self.bias,
            self._stride,
            padding,
            self._dilation,
            self._groups,
            self._data_format,
        )


class _ConvTranspose(_ConvBase):
    _is_transposed = True

    def forward(self, x: Tensor, output_size: IntsLike | None = None) -> Tensor:
        """Return the transposed convolution of ``x``. ``output_size`` overrides output_padding."""
        extra = self.output_padding if output_size is None else 0
        return convolve_transposed(
            self._rank,
            x,
            self.weight,
            self.bias,
            self._stride,
            self._padding,
            extra,
            self._dilation,
            self._groups,
            output_size,
            self._data_format,
        )


class Conv1D(_Conv):
    """A convolution over sequences. The weight is [out, in / groups, length].

    Args:
        in_channels, out_channels: The number of channels of the input, and of the output.
        kernel_size: The filters' length.
        stride, padding, dilation, groups: As in `functional.conv2d`, for one axis.
        padding_mode: "zeros", "reflect", "replicate" or "circular".
        weight_attr, bias_attr: A `ParamAttr` or an initializer. ``bias_attr=False`` gives no bias.
        data_format: "NCL", or "NLC" for channels last.

    >>> paddle.nn.Conv1D(3, 8, 5)(paddle.ones([1, 3, 20])).shape
    [1, 8, 16]
    """

    _rank = 1

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntsLike,
        stride: IntsLike = 1,
        padding: PaddingLike = 0,
        dilation: IntsLike = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCL",
    ) -> None:
        shape = in_channels, out_channels, kernel_size, stride, padding, dilation, groups
        super().__init__(*shape, weight_attr, bias_attr, data_format, padding_mode)


class Conv2D(_Conv):
    """A convolution over images. The weight is [out, in / groups, height, width].

    Args:
        in_channels, out_channels: The number of channels of the input, and of the output.
        kernel_size: The filters' size, as one number or as height and width.
        stride, padding, dilation, groups, data_format: As in `functional.conv2d`.
        padding_mode: "zeros", "reflect", "replicate" or "circular".
        weight_attr, bias_attr: A `ParamAttr` or an initializer. ``bias_attr=False`` gives no bias.

    >>> paddle.nn.Conv2D(3, 8, 3, stride=2, padding=1)(paddle.ones([1, 3, 32, 32])).shape
    [1, 8, 16, 16]
    """

    _rank = 2

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntsLike,
        stride: IntsLike = 1,
        padding: PaddingLike = 0,
        dilation: IntsLike = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
    ) -> None:
        shape = in_channels, out_channels, kernel_size, stride, padding, dilation, groups
        super().__init__(*shape, weight_attr, bias_attr, data_format, padding_mode)


class Conv3D(_Conv):
    """A convolution over volumes. The weight is [out, in / groups, depth, height, width]."""

    _rank = 3

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntsLike,
        stride: IntsLike = 1,
        padding: PaddingLike = 0,
        dilation: IntsLike = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCDHW",
    ) -> None:
        shape = in_channels, out_channels, kernel_size, stride, padding, dilation, groups
        super().__init__(*shape, weight_attr, bias_attr, data_format, padding_mode)


class Conv1DTranspose(_ConvTranspose):
    """The transpose of `Conv1D`. The weight is [in, out / groups, length]."""

    _rank = 1

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntsLike,
        stride: IntsLike = 1,
        padding: PaddingLike = 0,
        output_padding: IntsLike = 0,
        groups: int = 1,
        dilation: IntsLike = 1,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCL",
    ) -> None:
        shape = in_channels, out_channels, kernel_size, stride, padding, dilation, groups
        super().__init__(*shape, weight_attr, bias_attr, data_format, output_padding=output_padding)


class Conv2DTranspose(_ConvTranspose):
    """The transpose of `Conv2D`. The weight is [in, out / groups, height, width].

    Args:
        in_channels, out_channels: The number of channels of the input, and of the output.
        kernel_size, stride, padding, dilation, groups, data_format: Those of the `Conv2D` whose
            input has the shape of this layer's output.
        output_padding: Rows and columns to add at the output's bottom and right.
        weight_attr, bias_attr: A `ParamAttr` or an initializer. ``bias_attr=False`` gives no bias.

    >>> paddle.nn.Conv2DTranspose(8, 3, 2, stride=2)(paddle.ones([1, 8, 16, 16])).shape
    [1, 3, 32, 32]
    """

    _rank = 2

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntsLike,
        stride: IntsLike = 1,
        padding: PaddingLike = 0,
        output_padding: IntsLike = 0,
        dilation: IntsLike = 1,
        groups: int = 1,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
    ) -> None:
        shape = in_channels, out_channels, kernel_size, stride, padding, dilation, groups
        super().__init__(*shape, weight_attr, bias_attr, data_format, output_padding=output_padding)


class Conv3DTranspose(_ConvTranspose):
    """The transpose of `Conv3D`. The weight is [in, out / groups, depth, height, width]."""

    _rank = 3

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntsLike,
        stride: IntsLike = 1,
        padding: PaddingLike = 0,
        output_padding: IntsLike = 0,
        dilation: IntsLike = 1,
        groups: int = 1,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCDHW",
    ) -> None:
        shape = in_channels, out_channels, kernel_size, stride, padding, dilation, groups
        super().__init__(*shape, weight_attr, bias_attr, data_format, output_padding=output_padding)
