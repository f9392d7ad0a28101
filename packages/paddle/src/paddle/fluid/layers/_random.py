"""Random tensors and dropout. A ``seed`` other than 0 gives the same draw in every run."""

from __future__ import annotations

from paddle.fluid._adapting import layer, session
from paddle.fluid.layers.tensor import _with_batch_size
from sampan.core import Tensor, ops
from sampan.core.arguments import IntsLike, require_choice
from sampan.core.dtypes import DTypeLike
from sampan.core.ops.nn import dropout as primitives
from sampan.core.ops.random import gaussian, key_for
from sampan.core.state import by_phase
from sampan.nn import functional as F

__all__ = [
    "dropout",
    "gaussian_random",
    "gaussian_random_batch_size_like",
    "sampling_id",
    "uniform_random",
    "uniform_random_batch_size_like",
]

_DROPOUT_MODES = {
    "downgrade_in_infer": "downscale_in_infer",
    "upscale_in_train": "upscale_in_train",
}


@layer()
def dropout(
    x: Tensor,
    dropout_prob: float,
    is_test: bool = False,
    seed: int | None = None,
    name: str | None = None,
    dropout_implementation: str = "downgrade_in_infer",
) -> Tensor:
    """Zero each element with probability ``dropout_prob`` in training.

    By default the rest stay as they are, and testing multiplies by the share that is kept. In
    dynamic mode, a call of any Layer's ``eval`` starts testing.
    """
    is_test = is_test or not session.is_training
    return _dropout(x, dropout_prob, is_test, seed, dropout_implementation)


def _dropout(
    x: Tensor, rate: float, is_test: bool, seed: int | None, implementation: str
) -> Tensor:
    choices = tuple(_DROPOUT_MODES)
    require_choice("dropout", "dropout_implementation", implementation, choices)
    mode = _DROPOUT_MODES[implementation]
    if not seed or is_test or not 0 < rate < 1:
        return F.dropout(x, rate, training=not is_test, mode=mode)
    key, scale = key_for(seed), 1 / (1 - rate) if mode == "upscale_in_train" else 1.0
    return by_phase(
        "dropout",
        lambda: primitives.dropout(x, key, rate, scale),
        lambda: F.dropout(x, rate, training=False, mode=mode),
    )


@layer()
def uniform_random(
    shape: IntsLike,
    dtype: DTypeLike = "float32",
    min: float = -1.0,
    max: float = 1.0,
    seed: int = 0,
) -> Tensor:
    """Draw uniformly from ``[min, max)``."""
    return ops.uniform(shape, dtype, min, max, seed)


@layer()
def gaussian_random(
    shape: IntsLike,
    mean: float = 0.0,
    std: float = 1.0,
    seed: int = 0,
    dtype: DTypeLike = "float32",
) -> Tensor:
    """Draw from a normal distribution."""
    return gaussian(shape, mean, std, seed, dtype)


@layer()
def uniform_random_batch_size_like(
    input: Tensor,
    shape: IntsLike,
    dtype: DTypeLike = "float32",
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    min: float = -1.0,
    max: float = 1.0,
    seed: int = 0,
) -> Tensor:
    """Like `uniform_random`, with one size taken from ``input``."""
    sizes = _with_batch_size(input, shape, input_dim_idx, output_dim_idx)
    return ops.uniform(sizes, dtype, min, max, seed)


@layer()
def gaussian_random_batch_size_like(
    input: Tensor,
    shape: IntsLike,
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    mean: float = 0.0,
    std: float = 1.0,
    seed: int = 0,
    dtype: DTypeLike = "float32",
) -> Tensor:
    """Like `gaussian_random`, with one size taken from ``input``."""
    sizes = _with_batch_size(input, shape, input_dim_idx, output_dim_idx)
    return gaussian(sizes, mean, std, seed, dtype)


@layer()
def sampling_id(
    x: Tensor, min: float = 0.0, max: float = 1.0, seed: int = 0, dtype: DTypeLike = "float32"
) -> Tensor:
    """Draw a column of each row of probabilities, by a number between ``min`` and ``max``."""
    draws = uniform_random(ops.shape(x[:, :1]), x.dtype, min, max, seed)
    return (x.detach()[:, :-1].cumsum(1) <= draws).astype("int64").sum(1).astype(dtype)
