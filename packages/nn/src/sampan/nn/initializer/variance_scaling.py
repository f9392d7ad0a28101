"""Xavier, Kaiming and orthogonal initialization, which preserve variance across layers."""

from __future__ import annotations

import math

from sampan.core import DType, Tensor, ops
from sampan.nn.initializer.base import Initializer, Shape
from sampan.nn.initializer.basic import Normal, Uniform

_LINEAR = ["linear", *(f"conv{n}d{suffix}" for suffix in ("", "_transpose") for n in (1, 2, 3))]
_GAINS = {**dict.fromkeys(_LINEAR, 1), "sigmoid": 1, "tanh": 5 / 3, "relu": 2**0.5, "selu": 3 / 4}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """Return the factor on a weight's spread that makes up for ``nonlinearity``.

    ``param`` is the negative slope of "leaky_relu", 0.01 by default.
    """
    if nonlinearity == "leaky_relu":
        return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    if nonlinearity not in _GAINS:
        raise ValueError(
            f"calculate_gain: nonlinearity is {nonlinearity!r}, but must be leaky_relu or one of "
            f"{', '.join(_GAINS)}."
        )
    return _GAINS[nonlinearity]


def compute_fans(shape: Shape) -> tuple[int, int]:
    """Return how many inputs feed one output, and how many outputs one input feeds."""
    if len(shape) <= 2:
        return (shape[0], shape[-1]) if shape else (1, 1)
    # A matrix is [in, out], but a filter is [out, in, *window].
    window = math.prod(shape[2:])
    return shape[1] * window, shape[0] * window


class _VarianceScaling(Initializer):
    """Draws around zero with a standard deviation of ``gain / sqrt(fan)``."""

    _is_uniform: bool
    _gain: float

    def _fan(self, shape: Shape) -> float:
        raise NotImplementedError

    def make(self, shape: Shape, dtype: DType) -> Tensor:
        # The fan is zero only when there is nothing to draw.
        std = self._gain / math.sqrt(self._fan(shape) or 1)
        limit = math.sqrt(3) * std
        return (Uniform(-limit, limit) if self._is_uniform else Normal(0, std)).make(shape, dtype)


class _Xavier(_VarianceScaling):
    def __init__(
        self,
        fan_in: float | None = None,
        fan_out: float | None = None,
        gain: float = 1.0,
        name: str | None = None,
    ) -> None:
        self._fan_in, self._fan_out, self._gain = fan_in, fan_out, gain

    def _fan(self, shape: Shape) -> float:
        fan_in, fan_out = compute_fans(shape)
        return ((self._fan_in or fan_in) + (self._fan_out or fan_out)) / 2


class XavierUniform(_Xavier):
    """Uniform with variance ``2 gain² / (fan_in + fan_out)`` (Glorot and Bengio, 2010).

    Args:
        fan_in, fan_out: A unit's inputs and outputs, which by default follow from the shape.
        gain: A factor on the values.

    >>> layer = paddle.nn.Linear(100, 100, paddle.nn.initializer.XavierUniform())
    >>> round(layer.weight.std().item(), 2)
    0.1
    """

    _is_uniform = True


class XavierNormal(_Xavier):
    """Normal with variance ``2 gain² / (fan_in + fan_out)`` (Glorot and Bengio, 2010)."""

    _is_uniform = False


class _Kaiming(_VarianceScaling):
    def __init__(
        self,
        fan_in: float | None = None,
        negative_slope: float = 0.0,
        nonlinearity: str = "relu",
        mode: str = "fan_in",
    ) -> None:
        if mode not in ("fan_in", "fan_out") or (mode == "fan_out" and fan_in is not None):
            raise ValueError(
                f"{type(self).__name__}: mode is {mode!r} and fan_in is {fan_in}, but mode must be "
                "'fan_in', or 'fan_out' with no fan_in."
            )
        self._fan_in, self._mode = fan_in, mode
        self._gain = calculate_gain(nonlinearity, negative_slope)

    def _fan(self, shape: Shape) -> float:
        return self._fan_in or compute_fans(shape)[self._mode == "fan_out"]


class KaimingUniform(_Kaiming):
    """Uniform with variance ``gain² / fan``, for the gain of ``nonlinearity`` (He et al., 2015)."""

    _is_uniform = True


class KaimingNormal(_Kaiming):
    """Normal with variance ``gain² / fan``, for the gain of ``nonlinearity`` (He et al., 2015).

    Args:
        fan_in: The fan, which by default follows from the parameter's shape.
        negative_slope: The slope of "leaky_relu", if that is the nonlinearity.
        nonlinearity: The name of the activation that follows.
        mode: Whether the fan counts a unit's inputs, "fan_in", or its outputs, "fan_out".

    >>> layer = paddle.nn.Linear(200, 100, paddle.nn.initializer.KaimingNormal())
    >>> round(layer.weight.std().item(), 2)
    0.1
    """

    _is_uniform = False


class Orthogonal(Initializer):
    """Draws ``gain`` times a matrix with orthonormal rows or columns (Saxe et al., 2014).

    The first axis gives the rows, and the others together the columns.
    """

    def __init__(self, gain: float = 1.0, name: str | None = None) -> None:
        self._gain = gain

    def make(self, shape: Shape, dtype: DType) -> Tensor:
        from sampan.core import linalg

        if len(shape) < 2:
            raise ValueError(f"Orthogonal: the shape is {list(shape)}, but needs two axes or more.")
        rows, columns = shape[0], math.prod(shape[1:])
        q, r = linalg.qr(ops.randn([max(rows, columns), min(rows, columns)], DType.FLOAT64))
        # The decomposition's own choice of signs would bias the draw (Mezzadri, 2007).
        tall = q * ops.diagonal(r).sign()
        return ops.cast(
            ops.reshape((tall.t() if rows < columns else tall) * self._gain, shape), dtype
        )
