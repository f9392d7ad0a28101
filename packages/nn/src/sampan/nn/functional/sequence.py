"""Pools, rearranges and convolves sequences of different lengths, as `offsets` describes them.

A function that changes the lengths also returns the new offsets.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from sampan.core.arguments import as_int
from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec, require_kind
from sampan.core.dtypes import DType, DTypeLike, Kind
from sampan.core.ops.concat_split import concat, stack
from sampan.core.ops.creation import arange
from sampan.core.ops.indexing import nonzero, put_at, take_at
from sampan.core.ops.logic import where
from sampan.core.ops.matmul import matmul
from sampan.core.ops.shape import flatten, reshape, unsqueeze
from sampan.core.ops.sizes import positions, shape
from sampan.core.symbolic import certainly
from sampan.core.tensor import Tensor
from sampan.nn.ops.segment import (
    checked_lengths,
    count_sequences,
    row_owners,
    row_spans,
    sequence_lengths,
    sequence_offsets,
    with_spare_row,
)

__all__ = ["sequence_mask"]

POOL_TYPES = ("average", "sum", "sqrt", "max", "first", "last")


def take_rows(x: Tensor, index: Tensor, fill: float | None = None) -> Tensor:
    """Return the rows of ``x`` at ``index``. With a ``fill``, the index -1 gives a row of it."""
    return take_at(x if fill is None else with_spare_row(x, fill), [index], (0,))


def _per_row(vector: Tensor, x: Tensor) -> Tensor:
    """Shape a number for each row so that it broadcasts against ``x``."""
    return unsqueeze(vector, [1] * (x.ndim - 1))


def _infer_reduced(x: Spec, offsets: Spec) -> Spec:
    return Spec([count_sequences(offsets, x), *x.shape[1:]], x.dtype)


@op(infer=_infer_reduced)
def sequence_sum(xp: Xp, x: Array, offsets: Array) -> Array:
    """Return the sum of each sequence's rows."""
    is_filled = checked_lengths(xp, offsets, len(x)) > 0
    sums = xp.zeros((len(is_filled), *x.shape[1:]), x.dtype)
    sums[is_filled] = xp.add.reduceat(x, offsets[:-1][is_filled], 0)
    return sums


@sequence_sum.gradient("x")
def _(grad: Tensor, like_x: Tensor, offsets: Tensor) -> Tensor:
    return take_rows(grad, row_owners(offsets, like_x))


@op(infer=lambda x, o: Spec(_infer_reduced(x, o).shape, DType.INT64), constants=["x"])
def sequence_argmax_op(xp: Xp, x: Array, offsets: Array) -> Array:
    """Return the row of each column's first maximum in each sequence, or -1 in an empty one."""
    rows = xp.full((len(checked_lengths(xp, offsets, len(x))), *x.shape[1:]), -1)
    bounds = offsets.tolist()
    for at, (start, end) in enumerate(itertools.pairwise(bounds)):
        if end > start:
            rows[at] = x[start:end].argmax(0) + start
    return rows


def _sequence_max(x: Tensor, offsets: Tensor, fill: float) -> Tensor:
    rows = sequence_argmax_op(x, offsets)
    columns = [positions(rows, axis) for axis in range(1, x.ndim)]
    return take_at(with_spare_row(x, fill), [rows, *columns], tuple(range(x.ndim)))


def sequence_pool(x: Tensor, offsets: Tensor, pool_type: str, pad_value: float = 0.0) -> Tensor:
    """Reduce each sequence to a row, which is ``pad_value`` for an empty one.

    "sqrt" divides the sum by the root of the length.
    """
    if (kind := str(pool_type).lower()) not in POOL_TYPES:
        raise ValueError(f"sequence_pool: pool_type is {pool_type!r}, not one of {POOL_TYPES}.")
    if kind == "max":
        return _sequence_max(x, offsets, pad_value)
    lengths = sequence_lengths(offsets, x)
    if kind in ("first", "last"):
        rows = offsets[:-1] if kind == "first" else offsets[1:] - 1
        return take_rows(x, where(lengths > 0, rows, -1), pad_value)
    pooled = sequence_sum(x, offsets)
    if kind != "sum":
        counts = _per_row(lengths.clip(1), x).astype(x.dtype)
        pooled = pooled / (counts if kind == "average" else counts.sqrt())
    return where(_per_row(lengths > 0, x), pooled, pad_value) if pad_value else pooled


def sequence_softmax(x: Tensor, offsets: Tensor) -> Tensor:
    """Return the softmax down each column of each sequence."""
    owners = row_owners(offsets, x)
    powers = (x - take_rows(_sequence_max(x.detach(), offsets, 0), owners)).exp()
    return powers / take_rows(sequence_sum(powers, offsets), owners)


def sequence_reverse(x: Tensor, offsets: Tensor) -> Tensor:
    """Reverse the rows of each sequence."""
    owners = row_owners(offsets, x)
    return take_rows(x, take_rows(offsets[:-1] + offsets[1:] - 1, owners) - positions(owners, 0))


def select_sequences(x: Tensor, offsets: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
    """Return the sequences whose numbers are in ``index``."""
    lengths = take_rows(sequence_lengths(offsets, x), index)
    return take_rows(x, row_spans(take_rows(offsets, index), lengths)), sequence_offsets(lengths)


def sequence_concat(xs: Sequence[Tensor], offsets: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Join the first sequence of every input, then the second of every input, and so on."""
    lengths = stack([sequence_lengths(each, x) for x, each in zip(xs, offsets, strict=True)])
    starts = sequence_offsets(flatten(lengths))[:-1].reshape([len(xs), -1])
    rows = row_spans(flatten(starts.t()), flatten(lengths.t()))
    return take_rows(concat(xs), rows), sequence_offsets(lengths.sum(0))


def sequence_slice(
    x: Tensor, offsets: Tensor, starts: Tensor, lengths: Tensor
) -> tuple[Tensor, Tensor]:
    """Keep from each sequence the rows from its entry in ``starts`` on, for one in ``lengths``."""
    within = row_spans(flatten(starts), flatten(lengths), sequence_lengths(offsets, x))
    kept = sequence_offsets(flatten(lengths))
    return take_rows(x, within + take_rows(offsets, row_owners(kept, within))), kept


def _infer_repeats(count: Spec, like: Spec) -> Spec:
    count_sequences(count, like)
    return Spec([UNKNOWN], DType.INT64)


@op(infer=_infer_repeats, constants=["like"])
def sequence_repeats_op(xp: Xp, reference: Array, like: Array) -> Array:
    lengths = checked_lengths(xp, reference)
    if len(lengths) != len(like):
        raise ValueError(f"x has {len(like)} items to repeat, but y has {len(lengths)} sequences.")
    return xp.arange(len(like)).repeat(lengths)


def sequence_expand_as(x: Tensor, reference: Tensor) -> Tensor:
    """Repeat each row of ``x`` for the length of a sequence in the offsets ``reference``."""
    return take_rows(x, sequence_repeats_op(reference, x))


def sequence_expand(x: Tensor, offsets: Tensor, reference: Tensor) -> tuple[Tensor, Tensor]:
    """Repeat each sequence of ``x`` for the length of one in the offsets ``reference``."""
    return select_sequences(x, offsets, sequence_repeats_op(reference, offsets[1:]))


def _infer_grid(offsets: Spec, like: Spec, maxlen: int | None) -> Spec:
    if maxlen is not None and certainly(maxlen < 0):
        raise ValueError(f"maxlen is {maxlen}, but must be at least 0.")
    return Spec(
        [count_sequences(offsets, like), UNKNOWN if maxlen is None else maxlen], DType.INT64
    )


@op(infer=_infer_grid, constants=["like"])
def sequence_grid_op(xp: Xp, offsets: Array, like: Array, maxlen: int | None) -> Array:
    """Return a line with the indices of each sequence's rows, padded with -1."""
    lengths = checked_lengths(xp, offsets, len(like))
    longest = max(int(lengths.max()), 0) if lengths.size else 0
    if maxlen is not None and maxlen < longest:
        raise ValueError(f"maxlen is {maxlen}, but a sequence has {longest} rows.")
    times = xp.arange(longest if maxlen is None else maxlen)
    return xp.where(times < lengths[:, None], offsets[:-1, None] + times, -1)


def sequence_pad(
    x: Tensor, offsets: Tensor, pad_value: Tensor | float = 0.0, maxlen: int | None = None
) -> tuple[Tensor, Tensor]:
    """Return the sequences as ``[count, maxlen, ...]``, and their lengths.

    ``pad_value`` is a number or a row, and ``maxlen`` defaults to the longest length.
    """
    grid = sequence_grid_op(offsets, x, maxlen)
    if not isinstance(pad_value, Tensor):
        return take_rows(x, grid, pad_value), sequence_lengths(offsets)
    padded = take_rows(x, grid, 0)
    is_real = unsqueeze(grid >= 0, [2] * (x.ndim - 1))
    return where(is_real, padded, pad_value.astype(x.dtype)), sequence_lengths(offsets)


def sequence_unpad(x: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Undo `sequence_pad`."""
    if x.ndim < 2:
        raise ValueError(f"sequence_unpad: x has shape {x.shape}, but must be [count, steps, ...].")
    zeros = flatten(positions(x, 0)) * 0
    times = row_spans(zeros, flatten(lengths), zeros + shape(x)[1])
    offsets = sequence_offsets(flatten(lengths))
    return take_at(x, [row_owners(offsets, times), times], (0, 1)), offsets


def _infer_rescaled(offsets: Spec, like: Spec, width: int) -> Spec:
    count_sequences(offsets, like)
    if like.ndim != 2 or certainly(width <= 0):
        raise ValueError(f"rows of shape {like.shape[1:]} cannot become rows of {width} numbers.")
    return Spec(offsets.shape, DType.INT64)


@op(infer=_infer_rescaled, constants=["like"])
def reshaped_offsets_op(xp: Xp, offsets: Array, like: Array, width: int) -> Array:
    counts = checked_lengths(xp, offsets, len(like)) * like.shape[1]
    if (odd := counts[counts % width > 0]).size:
        raise ValueError(f"a sequence of {odd[0]} numbers does not divide into rows of {width}.")
    return offsets * like.shape[1] // width


def sequence_reshape(x: Tensor, offsets: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """Divide each sequence's numbers into rows of ``width``."""
    reshaped = reshaped_offsets_op(offsets, x, width)
    # The gather makes a program check the offsets even if nothing reads them.
    return take_rows(reshape(x, [-1, width]), arange(reshaped[-1])), reshaped


def sequence_scatter(x: Tensor, index: Tensor, offsets: Tensor, updates: Tensor) -> Tensor:
    """Add sequence ``i`` of ``updates`` to row ``i`` of ``x``, in the columns ``index``."""
    rows = sequence_repeats_op(offsets, x)
    return put_at(x, [rows, flatten(index)], flatten(updates), (0, 1), True)


def sequence_erase(x: Tensor, offsets: Tensor, tokens: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Remove ``tokens`` from sequences that have one id in each row."""
    ids = flatten(x)
    is_kept = ids == ids
    for token in tokens:
        is_kept = is_kept & (ids != token)
    lengths = sequence_sum(is_kept.astype("int64"), offsets)
    return take_rows(x, flatten(nonzero(is_kept))), sequence_offsets(lengths)


def _infer_windows(offsets: Spec, like: Spec, start: int, size: int) -> Spec:
    count_sequences(offsets, like)
    if certainly(size <= 0):
        raise ValueError(f"the window has size {size}, but must hold at least one row.")
    return Spec([like.shape[0], size], DType.INT64)


@op(infer=_infer_windows, constants=["like"])
def window_rows_op(xp: Xp, offsets: Array, like: Array, start: int, size: int) -> Array:
    lengths = checked_lengths(xp, offsets, len(like))
    first, end = (each.repeat(lengths)[:, None] for each in (offsets[:-1], offsets[1:]))
    rows = xp.arange(len(like))[:, None] + xp.arange(start, start + size)
    return xp.where((first <= rows) & (rows < end), rows, -1)


def sequence_windows(x: Tensor, offsets: Tensor, start: int, size: int, fill: float = 0) -> Tensor:
    """Return ``[rows, size, ...]``: for each row, ``size`` rows from ``start`` places after it.

    Places outside the row's own sequence hold ``fill``.
    """
    return take_rows(x, window_rows_op(offsets, x, start, size), fill)


def sequence_conv(x: Tensor, offsets: Tensor, weight: Tensor, start: int, size: int) -> Tensor:
    """Multiply each of the `sequence_windows` by ``weight``, ``[size * width, filters]``."""
    return matmul(flatten(sequence_windows(x, offsets, start, size), 1), weight)


def row_conv(x: Tensor, offsets: Tensor, weight: Tensor) -> Tensor:
    """Weigh each row and those after it, column by column, with ``weight``, ``[size, width]``."""
    size = as_int("row_conv", "the size", shape(weight)[0])
    return (sequence_windows(x, offsets, 0, size) * weight).sum(1)


def _infer_mask(lengths: Spec, maxlen: int | None) -> Spec:
    require_kind([Kind.INTEGER, Kind.FLOATING], x=lengths)
    if maxlen is not None and certainly(maxlen < 0):
        raise ValueError(f"maxlen is {maxlen}, but must be at least 0.")
    return Spec([*lengths.shape, UNKNOWN if maxlen is None else maxlen], DType.BOOL)


@op(infer=_infer_mask, constants=["x"])
def sequence_mask_op(xp: Xp, x: Array, maxlen: int | None) -> Array:
    if maxlen is None:
        maxlen = int(x.max()) if x.size else 0
    return xp.arange(max(maxlen, 0)) < x[..., None]


def sequence_mask(
    x: Tensor,
    maxlen: Tensor | int | None = None,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    """Return for each length in ``x`` that many ones, and then zeros up to ``maxlen``.

    ``maxlen`` defaults to the longest length.
    """
    size = None if maxlen is None else as_int("sequence_mask", "maxlen", maxlen)
    return sequence_mask_op(x, None if size == UNKNOWN else size).astype(dtype)
