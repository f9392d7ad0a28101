"""Maxima and averages over windows, on one to three spatial axes.

``kernel_size`` and ``stride`` are an integer or one for each axis, and ``stride`` defaults to
``kernel_size``. ``padding`` is "SAME", "VALID", one amount, or one or two for each axis.
``ceil_mode`` adds a last window that overhangs the end.

The adaptive forms choose windows that give ``output_size``, in which None keeps a size.

``return_mask`` also returns where each maximum is, as int32 indices into its flattened channel.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from sampan.core import Tensor
from sampan.core.arguments import IntLike, IntsLike, as_number
from sampan.core.inference import UNKNOWN
from sampan.core.ops.pooling import Windows, argmax_pool, avg_pool, max_pool
from sampan.core.ops.windows import (
    as_padding,
    as_per_axis,
    is_channels_last,
    to_channels_first,
    to_channels_last,
)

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
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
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
