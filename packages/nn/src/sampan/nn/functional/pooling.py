"""Max, average, Lp and fractional pooling on one to three spatial axes, and unpooling.

``kernel_size`` and ``stride`` are an integer or one for each axis, and ``stride`` defaults to
``kernel_size``. ``padding`` is "SAME", "VALID", one amount, or one or two for each axis.
``ceil_mode`` adds a last window that overhangs the end.

The adaptive forms choose windows that give ``output_size``, in which None keeps a size.

``return_mask`` also returns where each maximum is, as int32 indices into its flattened channel.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from sampan.core import Tensor, ops, to_tensor
from sampan.core.arguments import IntLike, IntsLike, as_number, require_choice, require_rank
from sampan.core.dispatch.shape_inference import UNKNOWN
from sampan.core.ops.indexing import take_at
from sampan.core.ops.nn.pool import Windows, argmax_pool, avg_pool, max_pool
from sampan.core.ops.nn.window import to_channels_first, to_channels_last
from sampan.core.ops.sizes import known_size, size_of
from sampan.nn.functional.arguments import as_padding, as_per_axis, is_channels_last

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool2d",
    "adaptive_max_pool3d",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "fractional_max_pool2d",
    "fractional_max_pool3d",
    "lp_pool1d",
    "lp_pool2d",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "max_unpool1d",
    "max_unpool2d",
    "max_unpool3d",
]

PaddingLike: TypeAlias = "str | IntsLike | Sequence[Sequence[int]]"
OutputSize: TypeAlias = "IntLike | Sequence[IntLike | None]"


def _sliding(
    op: str, rank: int, size: Any, stride: Any, padding: Any, ceil_mode: bool, channels_last: bool
) -> Windows:
    sizes = as_per_axis(op, "kernel_size", size, rank)
    strides = sizes if stride is None else as_per_axis(op, "stride", stride, rank)
    return Windows(
        sizes, strides, as_padding(op, padding, rank, channels_last), bool(ceil_mode), False
    )


def _adaptive(op: str, rank: int, output_size: Any) -> Windows:
    if not isinstance(output_size, (list, tuple)):
        return Windows(as_per_axis(op, "output_size", output_size, rank, 0), (), (), False, True)
    given = as_per_axis(op, "output_size", [0 if n is None else n for n in output_size], rank, 0)
    kept = [n is None for n in output_size] * rank
    sizes = tuple([UNKNOWN if keeps else n for n, keeps in zip(given, kept, strict=False)])
    return Windows(sizes, (), (), False, True)


def _channels_first(op: str, x: Tensor, windows: Windows, channels_last: bool) -> Tensor:
    if not isinstance(x, Tensor):
        raise TypeError(f"{op}: x must be a Tensor, not {type(x).__name__}. to_tensor makes one.")
    if x.ndim != len(windows.size) + 2:
        raise ValueError(
            f"{op}: x has shape {x.shape}, but must have {len(windows.size) + 2} dimensions, "
            "counting the batch and the channels."
        )
    return to_channels_first(x) if channels_last else x


def _max(
    op: str, x: Tensor, windows: Windows, return_mask: bool, channels_last: bool = False
) -> Any:
    x = _channels_first(op, x, windows, channels_last)
    restore = to_channels_last if channels_last else lambda pooled: pooled
    maxima = restore(max_pool(x, *windows))
    return (maxima, restore(argmax_pool(x, *windows))) if return_mask else maxima


def _average(
    op: str,
    x: Tensor,
    windows: Windows,
    channels_last: bool = False,
    exclusive: bool = True,
    divisor: float | None = None,
) -> Tensor:
    if divisor is not None:
        divisor = float(as_number(op, "divisor_override", divisor))
        if not divisor > 0:
            raise ValueError(f"{op}: divisor_override is {divisor}, but must be positive.")
    x = _channels_first(op, x, windows, channels_last)
    is_global = windows.adaptive and set(windows.size) == {1}
    # A reduction is quicker at this. Inputs that must be refused are left to avg_pool.
    if is_global and x.dtype.is_floating_point and 0 not in x.shape:
        averages = x.mean(tuple(range(2, x.ndim)), True)
    else:
        averages = avg_pool(x, *windows, bool(exclusive), divisor)
    return to_channels_last(averages) if channels_last else averages


def max_pool1d(
    x: Tensor,
    kernel_size: IntsLike,
    stride: IntsLike | None = None,
    padding: PaddingLike = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Any:
    """Return the maximum of each window that slides over a sequence."""
    windows = _sliding("max_pool1d", 1, kernel_size, stride, padding, ceil_mode, False)
    return _max("max_pool1d", x, windows, return_mask)


def max_pool2d(
    x: Tensor,
    kernel_size: IntsLike,
    stride: IntsLike | None = None,
    padding: PaddingLike = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Any:
    """Return the maximum of each window that slides over an image."""
    channels_last = is_channels_last("max_pool2d", data_format, 2)
    windows = _sliding("max_pool2d", 2, kernel_size, stride, padding, ceil_mode, channels_last)
    return _max("max_pool2d", x, windows, return_mask, channels_last)


def max_pool3d(
    x: Tensor,
    kernel_size: IntsLike,
    stride: IntsLike | None = None,
    padding: PaddingLike = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Any:
    """Return the maximum of each window that slides over a volume."""
    channels_last = is_channels_last("max_pool3d", data_format, 3)
    windows = _sliding("max_pool3d", 3, kernel_size, stride, padding, ceil_mode, channels_last)
    return _max("max_pool3d", x, windows, return_mask, channels_last)


def avg_pool1d(
    x: Tensor,
    kernel_size: IntsLike,
    stride: IntsLike | None = None,
    padding: PaddingLike = 0,
    exclusive: bool = True,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the average of each window that slides over a sequence.

    Padding counts towards the average unless ``exclusive``.
    """
    windows = _sliding("avg_pool1d", 1, kernel_size, stride, padding, ceil_mode, False)
    return _average("avg_pool1d", x, windows, exclusive=exclusive)


def avg_pool2d(
    x: Tensor,
    kernel_size: IntsLike,
    stride: IntsLike | None = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Return the average of each window that slides over an image.

    Padding counts towards the average unless ``exclusive``. ``divisor_override`` divides each
    window's sum in place of that count.
    """
    channels_last = is_channels_last("avg_pool2d", data_format, 2)
    windows = _sliding("avg_pool2d", 2, kernel_size, stride, padding, ceil_mode, channels_last)
    return _average("avg_pool2d", x, windows, channels_last, exclusive, divisor_override)


def avg_pool3d(
    x: Tensor,
    kernel_size: IntsLike,
    stride: IntsLike | None = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """Return the average of each window that slides over a volume.

    Padding counts towards the average unless ``exclusive``. ``divisor_override`` divides each
    window's sum in place of that count.
    """
    channels_last = is_channels_last("avg_pool3d", data_format, 3)
    windows = _sliding("avg_pool3d", 3, kernel_size, stride, padding, ceil_mode, channels_last)
    return _average("avg_pool3d", x, windows, channels_last, exclusive, divisor_override)


def adaptive_max_pool1d(
    x: Tensor, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Any:
    """Return the maximum of each of ``output_size`` windows that cover a sequence."""
    windows = _adaptive("adaptive_max_pool1d", 1, output_size)
    return _max("adaptive_max_pool1d", x, windows, return_mask)


def adaptive_max_pool2d(
    x: Tensor, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Any:
    """Return the maximum of each of ``output_size`` windows that cover an image."""
    windows = _adaptive("adaptive_max_pool2d", 2, output_size)
    return _max("adaptive_max_pool2d", x, windows, return_mask)


def adaptive_max_pool3d(
    x: Tensor, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Any:
    """Return the maximum of each of ``output_size`` windows that cover a volume."""
    windows = _adaptive("adaptive_max_pool3d", 3, output_size)
    return _max("adaptive_max_pool3d", x, windows, return_mask)


def adaptive_avg_pool1d(x: Tensor, output_size: OutputSize, name: str | None = None) -> Tensor:
    """Return the average of each of ``output_size`` windows that cover a sequence."""
    windows = _adaptive("adaptive_avg_pool1d", 1, output_size)
    return _average("adaptive_avg_pool1d", x, windows)


def adaptive_avg_pool2d(
    x: Tensor, output_size: OutputSize, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Return the average of each of ``output_size`` windows that cover an image."""
    channels_last = is_channels_last("adaptive_avg_pool2d", data_format, 2)
    windows = _adaptive("adaptive_avg_pool2d", 2, output_size)
    return _average("adaptive_avg_pool2d", x, windows, channels_last)


def adaptive_avg_pool3d(
    x: Tensor, output_size: OutputSize, data_format: str = "NCDHW", name: str | None = None
) -> Tensor:
    """Return the average of each of ``output_size`` windows that cover a volume."""
    channels_last = is_channels_last("adaptive_avg_pool3d", data_format, 3)
    windows = _adaptive("adaptive_avg_pool3d", 3, output_size)
    return _average("adaptive_avg_pool3d", x, windows, channels_last)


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
        largest: Tensor = max_pool2d(x, kernel_size, stride, padding, False, ceil_mode, data_format)
        return largest
    sums = avg_pool2d(x**norm_type, kernel_size, stride, padding, ceil_mode, False, 1, data_format)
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


def _fractional_windows(size: int, count: int, kernel: int | None, u: float) -> list[list[int]]:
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
    indices = ops.arange(math.prod(sizes)).reshape(sizes)
    for axis, (size, count, kernel) in enumerate(zip(sizes, counts, kernels, strict=True)):
        windows = to_tensor(_fractional_windows(size, count or size, kernel, u))
        indices = take_at(indices, [windows], (axis,)).moveaxis(axis + 1, -1)
    indices = indices.flatten(rank)
    values = take_at(x.flatten(2), [indices], (2,))
    best = values.argmax(-1, True)
    result = ops.take_along_axis(values, best, -1).squeeze(-1)
    mask = ops.take_along_axis(ops.zeros_like(values, "int64") + indices, best, -1).squeeze(-1)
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
