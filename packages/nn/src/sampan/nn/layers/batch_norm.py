"""Layers that normalise each channel by the statistics of the batch.

Training also updates running statistics, which evaluation uses. They are the untrainable parameters
``_mean`` and ``_variance``. `functional.batch_norm` describes the arguments.
"""

from __future__ import annotations

from collections.abc import Callable

from sampan.core import DType, Parameter, Tensor
from sampan.core.dtypes import DTypeLike, dtype_or_default
from sampan.core.functional._checks import require_choice, require_rank
from sampan.core.functional.normalization import DATA_FORMATS
from sampan.core.promotion import promote_types
from sampan.nn import functional as F
from sampan.nn._layer import Layer
from sampan.nn._parameters import ParamAttr, ParamAttrLike
from sampan.nn.initializer import Constant
from sampan.nn.layers.normalization import weight_and_bias

__all__ = ["BatchNorm", "BatchNorm1D", "BatchNorm2D", "BatchNorm3D"]


def _parameter_dtype(dtype: DTypeLike | None) -> DType:
    # Small updates to the running statistics would vanish in half precision.
    return promote_types(dtype_or_default(dtype), DType.FLOAT32)


def _statistic(
    layer: Layer, size: int, value: float, dtype: DType, name: str | None, average: bool = True
) -> Parameter:
    attr = ParamAttr(name, Constant(value), trainable=False, do_model_average=average)
    return layer.create_parameter([size], attr, dtype)


class _BatchNormBase(Layer):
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


class BatchNorm1D(_BatchNormBase):
    """Batch normalisation of vectors or of sequences."""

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


class BatchNorm2D(_BatchNormBase):
    """Batch normalisation of images."""

    _ranks = (4,)
    _formats = ("NCHW", "NHWC")


class BatchNorm3D(_BatchNormBase):
    """Batch normalisation of volumes."""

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
    """Batch normalisation of any rank, followed by the activation that ``act`` names.

    ``is_test`` starts the layer in evaluation mode, and ``trainable_statistics`` keeps to the
    batch's statistics even in that mode. ``in_place`` is a hint: the input is never overwritten.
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
        """Return the normalised and activated ``input``."""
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
