"""Random tensors and dropout. A ``seed`` other than 0 gives the same draw in every run."""

from __future__ import annotations

from collections.abc import Sequence

from paddle.fluid._adapting import is_building, layer, session, stored
from paddle.fluid.layers._previews import made
from paddle.fluid.layers.tensor import _with_batch_size
from sampan.core import Tensor, ops, state, unique_name
from sampan.core.arguments import IntsLike, as_ints, require_choice
from sampan.core.dtypes import DTypeLike, as_dtype
from sampan.core.ops.copy import overwrite
from sampan.core.ops.nn import dropout as primitives
from sampan.core.ops.random import gaussian, key_for
from sampan.core.ops.sizes import positions, size_of
from sampan.core.state import by_phase
from sampan.nn import functional as F

__all__ = [
    "dropout",
    "gaussian_random",
    "gaussian_random_batch_size_like",
    "randint",
    "randn",
    "random_crop",
    "randperm",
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
        result = F.dropout(x, rate, training=not is_test, mode=mode)
        # Stopping the result's gradient must not stop that of `x`.
        return x.clone() if result is x and session.results is not None else result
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


@layer()
def randint(
    low: int,
    high: int | None = None,
    shape: IntsLike | None = None,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    stop_gradient: bool = False,
    seed: int = 0,
    name: str | None = None,
) -> Tensor:
    """Draw integers from ``[low, high)``, or from ``[0, low)``. ``device`` is a hint."""
    require_choice("randint", "dtype", as_dtype(dtype or "int64").label, ("int32", "int64"))
    require_choice("randint", "device", device or "cpu", ("cpu", "gpu"))
    low, high = (0, low) if high is None else (low, high)
    if shape is None or low >= high or (isinstance(shape, Sequence) and not shape):
        raise ValueError(f"randint: cannot draw shape {shape} from [{low}, {high}).")
    drawn = (
        ops.uniform(shape, "float64", low, high, seed).floor()
        if seed
        else ops.randint(low, high, shape)
    )
    return stored(drawn.astype(dtype or "int64"), out)


@layer("gaussian_random")
def randn(
    shape: IntsLike,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    stop_gradient: bool = True,
    name: str | None = None,
) -> Tensor:
    """Draw from the standard normal distribution. ``device`` is a hint."""
    require_choice("randn", "dtype", as_dtype(dtype or "float32").label, ("float32", "float64"))
    require_choice("randn", "device", device or "cpu", ("cpu", "gpu"))
    return made(gaussian(shape, 0.0, 1.0, 0, dtype or "float32"), out, stop_gradient)


@layer()
def randperm(
    n: int,
    out: Tensor | None = None,
    dtype: DTypeLike = "int64",
    device: str | None = None,
    stop_gradient: bool = True,
    seed: int = 0,
) -> Tensor:
    """Return the integers below ``n`` in a random order. ``device`` is a hint."""
    require_choice("randperm", "dtype", as_dtype(dtype).label, ("int32", "int64"))
    require_choice("randperm", "device", device or "cpu", ("cpu", "gpu"))
    if n < 1:
        raise ValueError(f"randperm: n is {n}, but must be at least 1.")
    return stored(ops.uniform([n], "float64", 0.0, 1.0, seed).argsort().astype(dtype), out)


def seeded_draws(shape: IntsLike, seed: Tensor | int | None) -> Tensor:
    """Draw from [0, 1). With a ``seed`` the draws differ from run to run, but repeat in all."""
    if seed is None:
        return ops.uniform(shape, "float64")
    if isinstance(seed, Tensor):
        turn = seed.flatten()[0]
    else:
        turn = state.new_state(unique_name.generate("seed"), lambda: ops.full([], seed, "int64"))
        overwrite(turn, turn + 1)
    start, stride = (ops.uniform(shape, "float64", seed=key) for key in (1, 2))
    return (start + stride * (turn % 2**31).astype("float64")) % 1


@layer()
def random_crop(x: Tensor, shape: Sequence[int], seed: Tensor | int | None = None) -> Tensor:
    """Cut the last axes down to ``shape``, at another place in each sample."""
    sizes = as_ints("random_crop", "shape", shape)
    first = x.ndim - len(sizes)
    if first < 0 or any(0 <= old < new for old, new in zip(x.shape[first:], sizes, strict=True)):
        raise ValueError(f"random_crop: a block of {list(sizes)} does not fit in shape {x.shape}.")
    samples = [size_of(x, axis) for axis in range(first)]
    draws = seeded_draws([len(sizes), *samples, *[1] * len(sizes)], seed)
    for axis, size in enumerate(sizes, first):
        starts = (draws[axis - first] * (size_of(x, axis) - size + 1)).astype("int64")
        x = ops.take_along_axis(
            x, starts + ops.arange(size).reshape([size] + [1] * (x.ndim - axis - 1)), axis
        )
    return x
