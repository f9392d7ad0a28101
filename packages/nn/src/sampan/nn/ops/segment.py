"""Sequences of different lengths, stored end to end as the rows of one tensor.

Their *offsets* are a vector of integers: sequence ``i`` is ``x[offsets[i]:offsets[i + 1]]``. The
ops here turn offsets into indices of rows, so that the sequence ops are gathers and sums.
"""

from __future__ import annotations

from typing import Any

from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec, require_kind
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType, Kind
from sampan.core.tensor import Tensor

__all__: list[str] = []

INDICES = Spec([UNKNOWN], DType.INT64)


def count_sequences(offsets: Spec, x: Spec | None = None) -> Any:
    """Validate ``offsets`` and the ``x`` that they divide, and return the number of sequences."""
    require_kind([Kind.INTEGER], offsets=offsets)
    if offsets.ndim != 1:
        raise ValueError(f"the offsets have shape {offsets.shape}, but must be a vector.")
    if offsets.shape == [0]:
        raise ValueError("the input has no LoD. Feed a LoDTensor that has its sequences' lengths.")
    if x is not None and x.ndim == 0:
        raise ValueError("the input is 0-D, so it has no rows to divide into sequences.")
    return offsets.shape[0] - 1


def checked_lengths(xp: Xp, offsets: Array, rows: int | None = None) -> Array:
    """Return the lengths that an array of offsets gives, if it divides so many ``rows``."""
    lengths = xp.diff(offsets.astype(xp.int64))
    if offsets[0] != 0 or (lengths < 0).any() or rows not in (None, int(offsets[-1])):
        end = "" if rows is None else f", and end at the number of rows, {rows}"
        raise ValueError(
            f"the offsets are {offsets.tolist()!s:.200}, but must start at 0, never fall{end}."
        )
    return lengths


@op(infer=lambda o, like: Spec([count_sequences(o, like)], DType.INT64), constants=["like"])
def sequence_lengths(xp: Xp, offsets: Array, like: Array | None = None) -> Array:
    """Return the length of each sequence. They must add up to the rows of ``like``, if given."""
    return checked_lengths(xp, offsets, None if like is None else len(like))


def _infer_offsets(lengths: Spec) -> Spec:
    require_kind([Kind.INTEGER], lengths=lengths)
    if lengths.ndim != 1:
        raise ValueError(f"the lengths have shape {lengths.shape}, but must be a vector.")
    return Spec([lengths.shape[0] + 1], DType.INT64)


@op(infer=_infer_offsets)
def sequence_offsets(xp: Xp, lengths: Array) -> Array:
    """Return the offsets of sequences with these lengths."""
    if (lengths < 0).any():
        raise ValueError(f"a sequence has the negative length {lengths.min()}.")
    return xp.concatenate([xp.zeros(1, xp.int64), lengths.cumsum(dtype=xp.int64)])


def _infer_per_row(offsets: Spec, like: Spec | None) -> Spec:
    count_sequences(offsets, like)
    return INDICES if like is None else Spec(like.shape[:1], DType.INT64)


@op(infer=_infer_per_row, constants=["like"])
def row_owners(xp: Xp, offsets: Array, like: Array | None = None) -> Array:
    """Return the number of each row's sequence. Without ``like``, the offsets count the rows."""
    lengths = checked_lengths(xp, offsets, None if like is None else len(like))
    return xp.arange(len(lengths)).repeat(lengths)


def _infer_spans(starts: Spec, lengths: Spec, limits: Spec | None) -> Spec:
    require_kind([Kind.INTEGER], starts=starts, lengths=lengths)
    return INDICES


@op(infer=_infer_spans)
def row_spans(xp: Xp, starts: Array, lengths: Array, limits: Array | None = None) -> Array:
    """Return the indices from each start on, for its length. Each must stay within its limit."""
    if len({each.shape for each in (starts, lengths, limits) if each is not None}) > 1:
        count = len(starts if limits is None else limits)
        raise ValueError(
            f"there are {count} sequences, but {starts.size} starts and {lengths.size} lengths."
        )
    is_outside = (starts < 0) | (lengths < 0)
    if limits is not None:
        is_outside |= starts + lengths > limits
    if is_outside.any():
        at = int(is_outside.argmax())
        within = "" if limits is None else f", which has {limits[at]}"
        raise ValueError(
            f"{lengths[at]} rows from row {starts[at]} on do not lie in sequence {at}{within}."
        )
    return xp.arange(int(lengths.sum())) + (starts - lengths.cumsum() + lengths).repeat(lengths)


def _infer_steps(offsets: Spec, like: Spec, reverse: bool) -> list[Spec]:
    rows = _infer_per_row(offsets, like)
    return [INDICES, Spec([count_sequences(offsets)], DType.INT64), rows, rows, rows]


@op(infer=_infer_steps, constants=["like"])
def time_steps(xp: Xp, offsets: Array, like: Array, reverse: bool) -> list[Array]:
    """Plan a pass through all sequences at once, in which each step's batch is a prefix.

    Return the size of each step's batch; the sequences from longest to shortest; the rows in the
    order of the pass; the inverse of that order; and for each row the one that comes before it, as
    an index into an initial row for each sequence followed by the rows.
    """
    lengths, rows = checked_lengths(xp, offsets, len(like)), xp.arange(len(like))
    ranking = xp.argsort(-lengths, kind="stable")
    owners = xp.arange(len(lengths)).repeat(lengths)
    times = offsets[1:][owners] - 1 - rows if reverse else rows - offsets[owners]
    sizes = xp.bincount(times)
    places = (sizes.cumsum() - sizes)[times] + xp.argsort(ranking)[owners]
    order = xp.empty_like(rows)
    order[places] = rows
    previous = xp.where(times == 0, owners, len(lengths) + rows + (1 if reverse else -1))
    return [sizes, ranking, order, places, previous]


def _infer_spare_row(x: Spec, value: float) -> Spec:
    return Spec([x.shape[0] + 1, *x.shape[1:]], x.dtype)


@op(infer=_infer_spare_row, traits=Trait.NO_ARITHMETIC)
def with_spare_row(xp: Xp, x: Array, value: float) -> Array:
    """Append a row of ``value``, which a gather then gives for the index -1."""
    return xp.concatenate([x, xp.full((1, *x.shape[1:]), value, x.dtype)])


@with_spare_row.gradient("x")
def _(grad: Tensor) -> Tensor:
    return grad[:-1]
