"""Pooling by a norm or in uneven windows, and the reverse of max pooling."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor, ops, to_tensor
from sampan.core.arguments import IntsLike
from sampan.core.functional import pooling
from sampan.core.functional._checks import require_choice, require_rank
from sampan.core.ops.indexing import take_at
from sampan.core.ops.sizes import known_size, size_of
from sampan.core.ops.windows import as_per_axis

__all__ = [
    "fractional_max_pool2d",
    "fractional_max_pool3d",
    "lp_pool1d",
    "lp_pool2d",
    "max_unpool1d",
    "max_unpool2d",
    "max_unpool3d",
]


def lp_pool2d(
    x: Tensor,
    norm_type: float,
    kernel_size: IntsLike,
    stride: IntsLike | None = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Return ``sum(x ** norm_type) ** (1 / norm_type)`` for each window."""
    if norm_type == 0:
        raise ValueError("lp_pool: norm_type is 0, which has no root.")
    if norm_type == math.inf:
        largest: Tensor = pooling.max_pool2d(
            x, kernel_size, stride, padding, False, ceil_mode, data_format
        )
        return largest
    sums = pooling.avg_pool2d(
        x**norm_type, kernel_size, stride, padding, ceil_mode, False, 1, data_format
    )
    return ops.where(sums == 0, 0, ops.where(sums == 0, 1, sums) ** (1 / norm_type))


def lp_pool1d(
    x: Tensor,
    norm_type: float,
    kernel_size: IntsLike,
    stride: IntsLike | None = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """Do `lp_pool2d` on sequences."""
    require_choice("lp_pool1d", "data_format", data_format, ("NCL", "NLC"))
    require_rank("lp_pool1d", x, [3])
    size, step = (
        [1, *as_per_axis("lp_pool1d", "a size", each, 1)]
        for each in (kernel_size, stride or kernel_size)
    )
    ends = [padding] if isinstance(padding, int) else padding
    pads = padding if isinstance(padding, str) else [0, 0, ends[0], ends[-1]]
    axis, layout = data_format.index("L"), data_format.replace("L", "HW")
    return lp_pool2d(x.unsqueeze(axis), norm_type, size, step, pads, ceil_mode, layout).squeeze(
        axis
    )


def _uneven_windows(size: int, count: int, kernel: int | None, u: float) -> list[list[int]]:
    """Return the places in each window (Graham, 2015), the last repeated to make them as long."""
    if not 1 <= count <= size - (kernel or 1) + 1:
        raise ValueError(f"fractional_max_pool: {count} windows do not fit a size of {size}.")
    if kernel:
        step = (size - kernel) / max(count - 1, 1)
        starts = [int((at + u) * step) - int(u * step) for at in range(count - 1)] + [size - kernel]
        return [list(range(start, start + kernel)) for start in starts]
    step, least = size / count, size // count
    # This keeps the first and the last window within one of the least size.
    u *= min((least + 2) / step - 1, (size + 1 - least) / step - (count - 1))
    edges = [int((at + u) * step) - int(u * step) for at in range(count)] + [size]
    widest = max(b - a for a, b in itertools.pairwise(edges))
    return [[min(a + k, b - 1) for k in range(widest)] for a, b in itertools.pairwise(edges)]


def _fractional(
    op: str,
    rank: int,
    x: Tensor,
    output_size: Any,
    kernel_size: Any,
    u: float | None,
    return_mask: bool,
) -> Any:
    require_rank(op, x, [rank + 2])
    if u is not None and not 0 <= u < 1:
        raise ValueError(f"{op}: random_u is {u}, but must be in [0, 1).")
    u, sizes = u or float(ops.rand([])), [known_size(op, x, at) for at in range(2, x.ndim)]
    counts = [output_size] * rank if isinstance(output_size, int) else output_size
    kernels = (
        [None] * rank if kernel_size is None else as_per_axis(op, "kernel_size", kernel_size, rank)
    )
    spots = ops.arange(math.prod(sizes)).reshape(sizes)
    for axis, (size, count, kernel) in enumerate(zip(sizes, counts, kernels, strict=True)):
        windows = to_tensor(_uneven_windows(size, count or size, kernel, u))
        spots = take_at(spots, [windows], (axis,)).moveaxis(axis + 1, -1)
    spots = spots.flatten(rank)
    values = take_at(x.flatten(2), [spots], (2,))
    best = values.argmax(-1, True)
    result = ops.take_along_axis(values, best, -1).squeeze(-1)
    mask = ops.take_along_axis(ops.zeros_like(values, "int64") + spots, best, -1).squeeze(-1)
    return (result, mask.astype("int32")) if return_mask else result


def fractional_max_pool2d(
    x: Tensor,
    output_size: Any,
    kernel_size: IntsLike | None = None,
    random_u: float | None = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Any:
    """Take the largest of windows that ``random_u``, or else a draw, spaces unevenly."""
    return _fractional(
        "fractional_max_pool2d", 2, x, output_size, kernel_size, random_u, return_mask
    )


def fractional_max_pool3d(
    x: Tensor,
    output_size: Any,
    kernel_size: IntsLike | None = None,
    random_u: float | None = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Any:
    """Do `fractional_max_pool2d` on volumes."""
    return _fractional(
        "fractional_max_pool3d", 3, x, output_size, kernel_size, random_u, return_mask
    )


def _unpool(
    layout: str,
    x: Tensor,
    indices: Tensor,
    window: Sequence[Any],
    data_format: str,
    output_size: Sequence[int] | None,
) -> Tensor:
    rank = len(layout) - 2
    op = f"max_unpool{rank}d"
    require_choice(op, "data_format", data_format, [layout])
    require_rank(op, x, [rank + 2])
    kernel, stride, padding = (
        as_per_axis(op, "the window", each, rank, 0)
        for each in (window[0], window[1] or window[0], window[2])
    )
    sizes = (
        list(output_size[-rank:])
        if output_size
        else [(size_of(x, 2 + a) - 1) * stride[a] + kernel[a] - 2 * padding[a] for a in range(rank)]
    )
    empty = ops.zeros([size_of(x, 0), size_of(x, 1), math.prod(sizes)], x.dtype)
    return ops.put_along_axis(empty, indices.flatten(2), x.flatten(2), 2).reshape([0, 0, *sizes])


def max_unpool1d(
    x: Tensor,
    indices: Tensor,
    kernel_size: IntsLike,
    stride: IntsLike | None = None,
    padding: IntsLike = 0,
    data_format: str = "NCL",
    output_size: Sequence[int] | None = None,
    name: str | None = None,
) -> Tensor:
    """Put the maxima of `max_pool1d` back at their ``indices``, among zeros."""
    return _unpool("NCL", x, indices, (kernel_size, stride, padding), data_format, output_size)


def max_unpool2d(
    x: Tensor,
    indices: Tensor,
    kernel_size: IntsLike,
    stride: IntsLike | None = None,
    padding: IntsLike = 0,
    data_format: str = "NCHW",
    output_size: Sequence[int] | None = None,
    name: str | None = None,
) -> Tensor:
    """Put the maxima of `max_pool2d` back at their ``indices``, among zeros."""
    return _unpool("NCHW", x, indices, (kernel_size, stride, padding), data_format, output_size)


def max_unpool3d(
    x: Tensor,
    indices: Tensor,
    kernel_size: IntsLike,
    stride: IntsLike | None = None,
    padding: IntsLike = 0,
    data_format: str = "NCDHW",
    output_size: Sequence[int] | None = None,
    name: str | None = None,
) -> Tensor:
    """Put the maxima of `max_pool3d` back at their ``indices``, among zeros."""
    return _unpool("NCDHW", x, indices, (kernel_size, stride, padding), data_format, output_size)
