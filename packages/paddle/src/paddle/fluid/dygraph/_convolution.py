"""Convolution and pooling. ``use_cudnn`` is a hint."""

from __future__ import annotations

import math

from paddle.fluid import layers
from paddle.fluid._adapting import activate, operator
from paddle.fluid.dygraph.layers import Layer
from sampan.core import Tensor
from sampan.core.arguments import IntsLike
from sampan.core.dtypes import DTypeLike
from sampan.nn.functional.arguments import as_per_axis
from sampan.nn.functional.conv import PaddingLike, convolve, convolve_transposed
from sampan.nn.initializer import Normal
from sampan.nn.parameters import ParamAttrLike

__all__ = ["Conv2D", "Conv2DTranspose", "Conv3D", "Conv3DTranspose", "Pool2D"]


class _Convolution(Layer):
    _rank: int
    _is_transposed = False
    _output_size: IntsLike | None = None

    def __init__(
        self,
        num_channels: int,
        num_filters: int,
        filter_size: IntsLike,
        stride: IntsLike = 1,
        padding: PaddingLike = 0,
        dilation: IntsLike = 1,
        groups: int | None = None,
        param_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        use_cudnn: bool = True,
        act: str | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        kind, groups = type(self).__name__, 1 if groups is None else groups
        if groups < 1 or num_channels % groups or num_filters % groups:
            raise ValueError(
                f"{kind}: {num_channels} channels and {num_filters} filters do not divide into "
                f"{groups} groups."
            )
        self._num_channels, self._num_filters, self._groups = num_channels, num_filters, groups
        self._stride, self._padding, self._dilation, self._act = stride, padding, dilation, act
        self._filter_size = window = as_per_axis(kind, "filter_size", filter_size, self._rank)
        if self._is_transposed:
            shape, initializer = [num_channels, num_filters // groups, *window], None
        else:
            shape = [num_filters, num_channels // groups, *window]
            initializer = Normal(0.0, math.sqrt(2 / (num_channels * math.prod(window))))
        self.weight = self.create_parameter(shape, param_attr, dtype, False, initializer)
        self.bias = self.create_parameter([num_filters], bias_attr, dtype, is_bias=True)

    def forward(self, input: Tensor) -> Tensor:
        """Return the activated convolution."""
        start = self._rank, input, self.weight, self.bias, self._stride, self._padding
        spread, layout = (self._dilation, self._groups), "NCHW" if self._rank == 2 else "NCDHW"
        with operator(f"conv{self._rank}d{'_transpose' * self._is_transposed}"):
            if self._is_transposed:
                y = convolve_transposed(*start, 0, *spread, self._output_size, layout)
            else:
                y = convolve(*start, *spread, layout)
        return activate(y, self._act)


class Conv2D(_Convolution):
    """The convolution of images."""

    _rank = 2


class Conv3D(_Convolution):
    """The convolution of volumes."""

    _rank = 3


class Conv2DTranspose(_Convolution):
    """The transposed convolution of images."""

    _rank, _is_transposed = 2, True

    def __init__(
        self,
        num_channels: int,
        num_filters: int,
        filter_size: IntsLike,
        output_size: IntsLike | None = None,
        padding: PaddingLike = 0,
        stride: IntsLike = 1,
        dilation: IntsLike = 1,
        groups: int | None = None,
        param_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        use_cudnn: bool = True,
        act: str | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        rest = stride, padding, dilation, groups, param_attr, bias_attr, use_cudnn, act, dtype
        super().__init__(num_channels, num_filters, filter_size, *rest)
        self._output_size = output_size


class Conv3DTranspose(_Convolution):
    """The transposed convolution of volumes."""

    _rank, _is_transposed = 3, True

    def __init__(
        self,
        num_channels: int,
        num_filters: int,
        filter_size: IntsLike,
        padding: PaddingLike = 0,
        stride: IntsLike = 1,
        dilation: IntsLike = 1,
        groups: int | None = None,
        param_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        use_cudnn: bool = True,
        act: str | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        rest = stride, padding, dilation, groups, param_attr, bias_attr, use_cudnn, act, dtype
        super().__init__(num_channels, num_filters, filter_size, *rest)


class Pool2D(Layer):
    """`fluid.layers.pool2d` with fixed settings."""

    def __init__(
        self,
        pool_size: IntsLike = -1,
        pool_type: str = "max",
        pool_stride: IntsLike = 1,
        pool_padding: PaddingLike = 0,
        global_pooling: bool = False,
        use_cudnn: bool = True,
        ceil_mode: bool = False,
        exclusive: bool = True,
    ) -> None:
        super().__init__()
        self._window = pool_size, pool_type, pool_stride, pool_padding, global_pooling
        self._ceil_mode, self._exclusive = ceil_mode, exclusive

    def forward(self, input: Tensor) -> Tensor:
        """Return the pooled images."""
        return layers.pool2d(
            input, *self._window, ceil_mode=self._ceil_mode, exclusive=self._exclusive
        )
