"""Activation layers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from sampan.core import Tensor
from sampan.nn import functional as F
from sampan.nn.functional import activation
from sampan.nn.functional.activation import log_softmax, softmax
from sampan.nn.initializer import Constant
from sampan.nn.layer import Layer
from sampan.nn.layers.functional_layer import FunctionalLayer
from sampan.nn.parameters import ParamAttrLike

__all__ = [
    "CELU",
    "ELU",
    "GELU",
    "GLU",
    "SELU",
    "Hardshrink",
    "Hardsigmoid",
    "Hardswish",
    "Hardtanh",
    "LeakyReLU",
    "LogSigmoid",
    "LogSoftmax",
    "Maxout",
    "Mish",
    "PReLU",
    "RReLU",
    "ReLU",
    "ReLU6",
    "SiLU",
    "Sigmoid",
    "Silu",
    "Softmax",
    "Softmax2D",
    "Softplus",
    "Softshrink",
    "Softsign",
    "Swish",
    "Tanh",
    "Tanhshrink",
    "ThresholdedReLU",
]


class _Activation(Layer):
    """Calls ``_function`` with the settings that it was given, which are kept in their order."""

    _function: ClassVar[Callable[..., Tensor]]

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._name = name
        self._settings: dict[str, Any] = {}

    def forward(self, x: Tensor) -> Tensor:
        """Return the activation of ``x``."""
        return type(self)._function(x, *self._settings.values())

    def extra_repr(self) -> str:
        """Return the settings."""
        shown = {**self._settings, "name": self._name} if self._name else self._settings
        return ", ".join(f"{key}={value}" for key, value in shown.items())


class ReLU(_Activation):
    """Applies `relu`, which is ``max(x, 0)``.

    >>> paddle.nn.ReLU()(paddle.to_tensor([-1.0, 2.0])).tolist()
    [0.0, 2.0]
    """

    _function = activation.relu


class ReLU6(_Activation):
    """Applies `relu6`, which limits its input to [0, 6].

    >>> paddle.nn.ReLU6()(paddle.to_tensor([-1.0, 2.0, 9.0])).tolist()
    [0.0, 2.0, 6.0]
    """

    _function = activation.relu6


class LeakyReLU(_Activation):
    """Applies `leaky_relu`.

    Args:
        negative_slope: The factor on negative elements.

    >>> paddle.nn.LeakyReLU(0.25)(paddle.to_tensor([-1.0, 2.0])).tolist()
    [-0.25, 2.0]
    """

    _function = activation.leaky_relu

    def __init__(self, negative_slope: float = 0.01, name: str | None = None) -> None:
        super().__init__(name)
        self._settings = {"negative_slope": negative_slope}


class ELU(_Activation):
    """Applies `elu`."""

    _function = activation.elu

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__(name)
        self._settings = {"alpha": alpha}


class CELU(_Activation):
    """Applies `celu`."""

    _function = activation.celu

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__(name)
        self._settings = {"alpha": alpha}


class SELU(_Activation):
    """Applies `selu`."""

    _function = activation.selu

    def __init__(
        self,
        scale: float = activation.SELU_SCALE,
        alpha: float = activation.SELU_ALPHA,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self._settings = {"scale": scale, "alpha": alpha}


class GELU(_Activation):
    """Applies `gelu`.

    Args:
        approximate: Whether a tanh stands in for the normal distribution function.

    >>> round(paddle.nn.GELU()(paddle.to_tensor(1.0)).item(), 3)
    0.841
    """

    _function = activation.gelu

    def __init__(self, approximate: bool | str = False, name: str | None = None) -> None:
        super().__init__(name)
        self._settings = {"approximate": approximate}


class Sigmoid(_Activation):
    """Applies `sigmoid`, which is ``1 / (1 + exp(-x))``.

    >>> paddle.nn.Sigmoid()(paddle.to_tensor(0.0)).item()
    0.5
    """

    _function = activation.sigmoid


class Tanh(_Activation):
    """Applies `tanh`.

    >>> round(paddle.nn.Tanh()(paddle.to_tensor(1.0)).item(), 3)
    0.762
    """

    _function = activation.tanh


class Silu(_Activation):
    """Applies `silu`."""

    _function = activation.silu

    def __init__(self, inplace: bool = False, name: str | None = None) -> None:
        super().__init__(name)
        self._settings = {"inplace": inplace}


class Swish(_Activation):
    """Applies `swish`."""

    _function = activation.swish


class Mish(_Activation):
    """Applies `mish`."""

    _function = activation.mish


class Softplus(_Activation):
    """Applies `softplus`."""

    _function = activation.softplus

    def __init__(self, beta: float = 1, threshold: float = 20, name: str | None = None) -> None:
        super().__init__(name)
        self._settings = {"beta": beta, "threshold": threshold}


class Softsign(_Activation):
    """Applies `softsign`."""

    _function = activation.softsign


class LogSigmoid(_Activation):
    """Applies `log_sigmoid`."""

    _function = activation.log_sigmoid


class Hardswish(_Activation):
    """Applies `hardswish`."""

    _function = activation.hardswish


class Hardsigmoid(_Activation):
    """Applies `hardsigmoid`."""

    _function = activation.hardsigmoid


class Hardtanh(_Activation):
    """Applies `hardtanh`."""

    _function = activation.hardtanh

    def __init__(self, min: float = -1.0, max: float = 1.0, name: str | None = None) -> None:
        super().__init__(name)
        self._settings = {"min": min, "max": max}


class Hardshrink(_Activation):
    """Applies `hardshrink`."""

    _function = activation.hardshrink

    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__(name)
        self._settings = {"threshold": threshold}


class Softshrink(_Activation):
    """Applies `softshrink`."""

    _function = activation.softshrink

    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__(name)
        self._settings = {"threshold": threshold}


class Tanhshrink(_Activation):
    """Applies `tanhshrink`."""

    _function = activation.tanhshrink


class ThresholdedReLU(_Activation):
    """Applies `thresholded_relu`."""

    _function = activation.thresholded_relu

    def __init__(self, threshold: float = 1.0, value: float = 0.0, name: str | None = None) -> None:
        super().__init__(name)
        self._settings = {"threshold": threshold, "value": value}


class GLU(_Activation):
    """Applies `glu`."""

    _function = activation.glu

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(name)
        self._settings = {"axis": axis}


class Maxout(_Activation):
    """Applies `maxout`."""

    _function = activation.maxout

    def __init__(self, groups: int, axis: int = 1, name: str | None = None) -> None:
        super().__init__(name)
        self._settings = {"groups": groups, "axis": axis}


SiLU = Silu


class PReLU(Layer):
    """Applies `prelu` with learned slopes: one in all, or one for each channel."""

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        weight_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_parameters, self._init = num_parameters, init
        self._data_format, self._name = data_format, name
        self._weight = self.create_parameter(
            [num_parameters], weight_attr, default_initializer=Constant(init)
        )

    def forward(self, x: Tensor) -> Tensor:
        """Return the activation of ``x``."""
        return activation.prelu(x, self._weight, self._data_format)

    def extra_repr(self) -> str:
        """Return the settings."""
        return (
            f"num_parameters={self._num_parameters}, data_format={self._data_format}, "
            f"init={self._init}, dtype={self._dtype}"
        )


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


class RReLU(FunctionalLayer, function=F.rrelu):
    """Computes `functional.rrelu`."""
