"""Normalization layers.

The affine weight starts at 1 and the bias at 0, and False as an attr leaves one out. Batch norms
keep their running statistics as the untrainable parameters ``_mean`` and ``_variance``.
`functional.batch_norm` describes the arguments.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from sampan.core import DType, Parameter, Tensor
from sampan.core.arguments import IntsLike, as_axis, as_shape, require_choice, require_rank
from sampan.core.dtypes import DTypeLike, dtype_or_default
from sampan.core.ops.nn.norm import layer_norm
from sampan.core.promotion import promote_types
from sampan.nn import functional as F
from sampan.nn.functional.norm import DATA_FORMATS, group_norm, instance_norm, spectrally_normalized
from sampan.nn.initializer import Constant, Normal
from sampan.nn.layer import Layer
from sampan.nn.layers.functional_layer import FunctionalLayer
from sampan.nn.parameters import ParamAttr, ParamAttrLike

__all__ = [
    "BatchNorm",
    "BatchNorm1D",
    "BatchNorm2D",
    "BatchNorm3D",
    "GroupNorm",
    "InstanceNorm1D",
    "InstanceNorm2D",
    "InstanceNorm3D",
    "LayerNorm",
    "LocalResponseNorm",
    "SpectralNorm",
]


def weight_and_bias(
    layer: Layer,
    size: int,
    weight_attr: ParamAttrLike,
    bias_attr: ParamAttrLike,
    dtype: DTypeLike | None = None,
) -> tuple[Any, Any]:
    """Make the two parameters of a normalization layer."""
    weight = layer.create_parameter([size], weight_attr, dtype, default_initializer=Constant(1.0))
    return weight, layer.create_parameter([size], bias_attr, dtype, is_bias=True)


class LayerNorm(Layer):
    """Normalizes over the last axes, whose sizes are ``normalized_shape``. Parameters are flat.

    Args:
        normalized_shape: The size of the last axis, or a list of the last sizes.
        epsilon: Added to the variance, so that it is never zero.
        weight_attr, bias_attr: A `ParamAttr` or an initializer. ``bias_attr=False`` gives no bias.

    >>> paddle.nn.LayerNorm(2)(paddle.to_tensor([[10.0, 30.0]])).round().tolist()
    [[-1.0, 1.0]]
    """

    def __init__(
        self,
        normalized_shape: IntsLike,
        epsilon: float = 1e-5,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._normalized_shape = list(as_shape("LayerNorm", normalized_shape))
        self._epsilon, self._weight_attr, self._bias_attr = epsilon, weight_attr, bias_attr
        size = math.prod(self._normalized_shape)
        self.weight, self.bias = weight_and_bias(self, size, weight_attr, bias_attr)

    def forward(self, input: Tensor) -> Tensor:
        """Return the normalized ``input``."""
        shape = tuple(self._normalized_shape)
        return layer_norm(input, self.weight, self.bias, shape, self._epsilon)[0]

    def extra_repr(self) -> str:
        """Return the settings."""
        return f"normalized_shape={self._normalized_shape}, epsilon={self._epsilon}"


class GroupNorm(Layer):
    """Normalizes the channels in ``num_groups`` equal, consecutive groups.

    Args:
        num_groups: The number of groups, which must divide ``num_channels``.
        num_channels: The number of channels.
        epsilon: Added to the variance, so that it is never zero.
        weight_attr, bias_attr: A `ParamAttr` or an initializer. ``bias_attr=False`` gives no bias.
        data_format: "NCHW", or "NHWC" for channels last.

    >>> paddle.nn.GroupNorm(2, 6)(paddle.ones([1, 6, 4, 4])).shape
    [1, 6, 4, 4]
    """

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        epsilon: float = 1e-5,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_groups, self._num_channels, self._epsilon = num_groups, num_channels, epsilon
        self._weight_attr, self._bias_attr, self._data_format = weight_attr, bias_attr, data_format
        self.weight, self.bias = weight_and_bias(self, num_channels, weight_attr, bias_attr)

    def forward(self, input: Tensor) -> Tensor:
        """Return the normalized ``input``."""
        return group_norm(
            input, self._num_groups, self._epsilon, self.weight, self.bias, self._data_format
        )

    def extra_repr(self) -> str:
        """Return the settings."""
        return (
            f"num_groups={self._num_groups}, num_channels={self._num_channels}, "
            f"epsilon={self._epsilon}"
        )


class _InstanceNorm(Layer):
    _ranks: tuple[int, ...]

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-5,
        momentum: float = 0.9,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_features, self._epsilon, self._momentum = num_features, epsilon, momentum
        self._weight_attr, self._bias_attr, self._data_format = weight_attr, bias_attr, data_format
        self.scale, self.bias = weight_and_bias(self, num_features, weight_attr, bias_attr)

    def forward(self, input: Tensor) -> Tensor:
        require_rank(type(self).__name__, input, self._ranks)
        return instance_norm(
            input,
            weight=self.scale,
            bias=self.bias,
            eps=self._epsilon,
            data_format=self._data_format,
        )

    def extra_repr(self) -> str:
        return f"num_features={self._num_features}, epsilon={self._epsilon}"


class InstanceNorm1D(_InstanceNorm):
    """Like `InstanceNorm2D`, for sequences."""

    _ranks = (2, 3)

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-5,
        momentum: float = 0.9,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, epsilon, momentum, weight_attr, bias_attr, data_format, name)


class InstanceNorm2D(_InstanceNorm):
    """Normalizes each channel of each image. The weight is named ``scale``.

    As in Paddle, it keeps no running statistics, so ``momentum`` has nothing to act on.
    """

    _ranks = (4,)


class InstanceNorm3D(_InstanceNorm):
    """Like `InstanceNorm2D`, for volumes."""

    _ranks = (5,)

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-5,
        momentum: float = 0.9,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, epsilon, momentum, weight_attr, bias_attr, data_format, name)


def _parameter_dtype(dtype: DTypeLike | None) -> DType:
    # Small updates to the running statistics would vanish in half precision.
    return promote_types(dtype_or_default(dtype), DType.FLOAT32)


def _statistic(
    layer: Layer, size: int, value: float, dtype: DType, name: str | None, average: bool = True
) -> Parameter:
    attr = ParamAttr(name, Constant(value), trainable=False, do_model_average=average)
    return layer.create_parameter([size], attr, dtype)


class BatchNormBase(Layer):
    """What the layers of each rank share. Used alone, it takes any rank."""

    _ranks: tuple[int, ...] = (2, 3, 4, 5)
    _formats: tuple[str, ...] = DATA_FORMATS

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        require_choice(type(self).__name__, "data_format", data_format, self._formats)
        self._num_features, self._momentum, self._epsilon = num_features, momentum, epsilon
        self._weight_attr, self._bias_attr, self._data_format = weight_attr, bias_attr, data_format
        self._use_global_stats, self._name = use_global_stats, name
        dtype = _parameter_dtype(None)
        self.weight, self.bias = weight_and_bias(self, num_features, weight_attr, bias_attr, dtype)
        self._mean = _statistic(self, num_features, 0.0, dtype, name and f"{name}_mean")
        self._variance = _statistic(self, num_features, 1.0, dtype, name and f"{name}_variance")

    def forward(self, input: Tensor) -> Tensor:
        require_rank(type(self).__name__, input, self._ranks)
        return F.batch_norm(
            input,
            self._mean,
            self._variance,
            self.weight,
            self.bias,
            self.training,
            self._momentum,
            self._epsilon,
            self._data_format,
            self._use_global_stats,
        )

    def extra_repr(self) -> str:
        layout = "" if self._data_format == "NCHW" else f", data_format={self._data_format}"
        label = f", name={self._name}" if self._name else ""
        return (
            f"num_features={self._num_features}, momentum={self._momentum}, "
            f"epsilon={self._epsilon}{layout}{label}"
        )


class BatchNorm1D(BatchNormBase):
    """Batch normalization of vectors or of sequences.

    Args:
        num_features: The number of channels.
        momentum, epsilon, weight_attr, bias_attr, use_global_stats: As in `BatchNorm2D`.
        data_format: "NCL", or "NLC" for channels last. Vectors are ``[batch, channels]``.

    >>> paddle.nn.BatchNorm1D(1)(paddle.to_tensor([[10.0], [30.0]])).round().tolist()
    [[-1.0], [1.0]]
    """

    _ranks = (2, 3)
    _formats = ("NCL", "NLC", "NC", "NCHW", "NHWC")

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCL",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            num_features,
            momentum,
            epsilon,
            weight_attr,
            bias_attr,
            data_format,
            use_global_stats,
            name,
        )


class BatchNorm2D(BatchNormBase):
    """Batch normalization of images.

    Training normalizes each channel by the batch's mean and variance, and evaluation by their
    running averages.

    Args:
        num_features: The number of channels.
        momentum: How much of the running averages each batch keeps.
        epsilon: Added to the variance, so that it is never zero.
        weight_attr, bias_attr: A `ParamAttr` or an initializer. ``bias_attr=False`` gives no bias.
        data_format: "NCHW", or "NHWC" for channels last.
        use_global_stats: True always uses the running averages, and False never does.

    >>> paddle.nn.BatchNorm2D(1)(paddle.to_tensor([[[[10.0, 30.0]]]])).round().tolist()
    [[[[-1.0, 1.0]]]]
    """

    _ranks = (4,)
    _formats = ("NCHW", "NHWC")


class BatchNorm3D(BatchNormBase):
    """Batch normalization of volumes."""

    _ranks = (5,)
    _formats = ("NCDHW", "NDHWC", "NCHW", "NHWC")

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCDHW",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            num_features,
            momentum,
            epsilon,
            weight_attr,
            bias_attr,
            data_format,
            use_global_stats,
            name,
        )


class BatchNorm(Layer):
    """Batch normalization of any rank, followed by the activation that ``act`` names.

    Args:
        num_channels: The number of channels.
        act: The name of an activation, such as "relu".
        is_test: Whether to start in evaluation mode.
        momentum, epsilon: As in `BatchNorm2D`.
        param_attr, bias_attr: A `ParamAttr` for the scale, and for the shift.
        dtype: That of the parameters, which are at least float32.
        data_layout: "NCHW", or "NHWC" for channels last.
        in_place: A hint. The input is never overwritten.
        moving_mean_name, moving_variance_name: Names for the running averages.
        do_model_average_for_mean_and_var: Their ``do_model_average``, as in `ParamAttr`.
        use_global_stats: Whether to use the running averages even in training mode.
        trainable_statistics: Whether to use the batch's statistics even in evaluation mode.

    >>> paddle.nn.BatchNorm(1, act="relu")(paddle.to_tensor([[10.0], [30.0]])).round().tolist()
    [[0.0], [1.0]]
    """

    def __init__(
        self,
        num_channels: int,
        act: str | None = None,
        is_test: bool = False,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        param_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        dtype: DTypeLike = "float32",
        data_layout: str = "NCHW",
        in_place: bool = False,
        moving_mean_name: str | None = None,
        moving_variance_name: str | None = None,
        do_model_average_for_mean_and_var: bool = True,
        use_global_stats: bool = False,
        trainable_statistics: bool = False,
    ) -> None:
        super().__init__()
        if act is not None:
            self._activation(act)
        self.training = not is_test
        self._act, self._momentum, self._epsilon = act, momentum, epsilon
        self._param_attr, self._bias_attr, self._data_layout = param_attr, bias_attr, data_layout
        self._use_global_stats, self._trainable_statistics = use_global_stats, trainable_statistics
        wide, average = _parameter_dtype(dtype), do_model_average_for_mean_and_var
        self.weight, self.bias = weight_and_bias(self, num_channels, param_attr, bias_attr, wide)
        self._mean = _statistic(self, num_channels, 0.0, wide, moving_mean_name, average)
        self._variance = _statistic(self, num_channels, 1.0, wide, moving_variance_name, average)

    def forward(self, input: Tensor) -> Tensor:
        """Return the normalized and activated ``input``."""
        y = F.batch_norm(
            input,
            self._mean,
            self._variance,
            self.weight,
            self.bias,
            (self.training or self._trainable_statistics) and not self._use_global_stats,
            self._momentum,
            self._epsilon,
            self._data_layout,
        )
        return y if self._act is None else self._activation(self._act)(y)

    def _activation(self, act: str) -> Callable[[Tensor], Tensor]:
        if not hasattr(F, act):
            raise ValueError(f"BatchNorm: act is {act!r}, which nn.functional does not have.")
        function: Callable[[Tensor], Tensor] = getattr(F, act)
        return function


class SpectralNorm(Layer):
    """Divides a weight by an estimate of its largest singular value, with ``dim`` as the rows."""

    def __init__(
        self,
        weight_shape: Sequence[int],
        dim: int = 0,
        power_iters: int = 1,
        eps: float = 1e-12,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self._settings = dim, power_iters, eps
        rows = weight_shape[as_axis("SpectralNorm", dim, len(weight_shape), "dim")]
        self.weight_u, self.weight_v = (
            self.create_parameter([size], ParamAttr(trainable=False), dtype, False, Normal())
            for size in (rows, math.prod(weight_shape) // rows)
        )

    def forward(self, weight: Tensor) -> Tensor:
        """Return the normalized ``weight``."""
        return spectrally_normalized(weight, self.weight_u, self.weight_v, *self._settings)[0]


class LocalResponseNorm(FunctionalLayer, function=F.local_response_norm):
    """Computes `functional.local_response_norm`."""
