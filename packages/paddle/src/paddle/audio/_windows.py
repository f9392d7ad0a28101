"""The windows of spectral analysis. Each is given at points ``x`` from -1 to 1."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sampan.core import Tensor, to_tensor
from sampan.core.arguments import require_choice
from sampan.core.dtypes import DTypeLike

_Array = np.ndarray[Any, Any]


def _cosine_sum(x: _Array, weights: Sequence[float] | _Array) -> Any:
    return np.cos(np.pi * np.outer(x, np.arange(len(weights)))) @ np.asarray(weights)


def _samples(x: _Array) -> Any:
    """Return each point's distance from the center, in samples."""
    return x * (len(x) - 1) / 2


def _exponential(x: _Array, center: float | None = None, tau: float = 1.0) -> Any:
    return np.exp(-abs(_samples(x) if center is None else np.arange(len(x)) - center) / tau)


def _tukey(x: _Array, alpha: float = 0.5) -> Any:
    if alpha <= 0:
        return np.ones_like(x)
    return np.sin(np.pi / 2 * np.minimum((1 - abs(x)) / min(alpha, 1), 1)) ** 2


def _taylor(x: _Array, nbar: int = 4, sll: float = 30, norm: bool = True) -> Any:
    """The first ``nbar`` sidelobes lie ``sll`` decibels below the peak."""
    m, level = np.arange(1, nbar), (np.arccosh(10 ** (sll / 20)) / np.pi) ** 2
    nulls = nbar**2 * (level + (m - 0.5) ** 2) / (level + (nbar - 0.5) ** 2)
    squares = m[:, None] ** 2
    ratios = (1 - squares / nulls) / (1 - squares / m**2 + np.eye(len(m)))
    weights = np.append(1, (-1.0) ** (m + 1) * ratios.prod(1))
    return _cosine_sum(2 * _samples(x) / len(x), weights) / (weights.sum() if norm else 1)


_WINDOWS: dict[str, Callable[..., Any]] = {
    "bartlett": lambda x: 1 - abs(x),
    "blackman": lambda x: _cosine_sum(x, [0.42, 0.5, 0.08]),
    "bohman": lambda x: (1 - abs(x)) * np.cos(np.pi * x) + np.sin(np.pi * abs(x)) / np.pi,
    "cosine": lambda x: np.cos(np.pi * _samples(x) / len(x)),
    "exponential": _exponential,
    "gaussian": lambda x, std: np.exp(-0.5 * (_samples(x) / std) ** 2),
    "general_cosine": _cosine_sum,
    "general_gaussian": lambda x, p, std: np.exp(-0.5 * abs(_samples(x) / std) ** (2 * p)),
    "general_hamming": lambda x, alpha: _cosine_sum(x, [alpha, 1 - alpha]),
    "hamming": lambda x: _cosine_sum(x, [0.54, 0.46]),
    "hann": lambda x: _cosine_sum(x, [0.5, 0.5]),
    "kaiser": lambda x, beta: np.kaiser(len(x), beta),
    "nuttall": lambda x: _cosine_sum(x, [0.3635819, 0.4891775, 0.1365995, 0.0106411]),
    "taylor": _taylor,
    "triang": lambda x: 1 - 2 * abs(_samples(x)) / (len(x) + len(x) % 2),
    "tukey": _tukey,
}


def get_window(
    window: str | tuple[Any, ...],
    win_length: int,
    fftbins: bool = True,
    dtype: DTypeLike = "float64",
) -> Tensor:
    """Return a window from a name or ``(name, *parameters)``. With ``fftbins`` it repeats."""
    name, *parameters = window if isinstance(window, (tuple, list)) else [window]
    require_choice("get_window", "window", name, _WINDOWS)
    if win_length < 0 or win_length != int(win_length):
        raise ValueError(f"get_window: win_length is {win_length}, but must be a count.")
    if (length := int(win_length)) < 2:
        return to_tensor(np.ones(length), dtype)
    try:
        values = _WINDOWS[name](np.linspace(-1, 1, length + bool(fftbins)), *parameters)
    except TypeError as error:
        raise ValueError(
            f"get_window: the parameters {parameters} do not fit {name!r}. Pass them in a tuple, "
            "after the name."
        ) from error
    return to_tensor(values[:length], dtype)
