"""Layers that count, hash and filter ids."""

from __future__ import annotations

from paddle.fluid._adapting import layer
from sampan.core import Tensor, ops
from sampan.core.arguments import require_choice, require_rank
from sampan.core.dtypes import DTypeLike, as_dtype
from sampan.inference.lod import lod_of, offsets_of, with_lod
from sampan.nn.functional import sequence
from sampan.nn.ops.segment import sequence_offsets

__all__ = ["filter_by_instag", "hash", "unique", "unique_with_counts"]


@layer()
def unique_with_counts(x: Tensor, dtype: DTypeLike = "int32") -> tuple[Tensor, Tensor, Tensor]:
    """Return a vector's values in the order they appear, each element's index, and their counts."""
    require_rank("unique", x, [1])
    require_choice("unique", "dtype", as_dtype(dtype).label, ("int32", "int64"))
    values, firsts, indices, counts = ops.unique(x.detach(), True, True, True)
    order = firsts.argsort()
    return values[order], order.argsort()[indices].astype(dtype), counts[order].astype(dtype)


@layer()
def unique(x: Tensor, dtype: DTypeLike = "int32") -> tuple[Tensor, ...]:
    """Do `unique_with_counts`, without the counts."""
    return unique_with_counts(x, dtype)[:2]


@layer()
def filter_by_instag(
    ins: Tensor, ins_tag: Tensor, filter_tag: Tensor, is_lod: bool, out_val_if_empty: float = 0
) -> list[Tensor]:
    """Return the rows or sequences that have one of ``filter_tag``, and a weight of 1 for each.

    If none has, the result is one row of ``out_val_if_empty``, with the weight 0.
    """
    op = "filter_by_instag"
    is_wanted = (ins_tag.reshape([-1, 1]) == filter_tag.reshape([1, -1])).any(1)
    hits = sequence.sequence_sum(is_wanted.astype("int64"), offsets_of(op, ins_tag)) > 0
    lengths = ops.diff(offsets_of(op, ins)) if is_lod else ops.ones_like(hits, "int64")
    # A spare sequence at the end stands in for an empty result.
    kept = ops.nonzero(ops.concat([hits, ~hits.any().reshape([1])])).flatten()
    rows = ops.concat([ins, ops.full([1, *ins.shape[1:]], out_val_if_empty, ins.dtype)])
    offsets = sequence_offsets(ops.concat([lengths, ops.ones([1], "int64")]))
    out, offsets = sequence.select_sequences(rows, offsets, kept)
    weights = ops.ones_like(kept, "float32").unsqueeze(1) * hits.any().astype("float32")
    return [with_lod(out, [offsets]), with_lod(weights, [])]


def _signed(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63


# XXH64, from its specification, in int64 arithmetic that wraps around.
_P1, _P2, _P3, _P4, _P5 = map(
    _signed,
    (
        0x9E3779B185EBCA87,
        0xC2B2AE3D27D4EB4F,
        0x165667B19E3779F9,
        0x85EBCA77C2B2AE63,
        0x27D4EB2F165667C5,
    ),
)


def _shifted(x: Tensor, bits: int) -> Tensor:
    return ops.bitwise_right_shift(x, bits, False)


def _rotated(x: Tensor, bits: int) -> Tensor:
    return ops.bitwise_left_shift(x, bits) | _shifted(x, 64 - bits)


def _round(total: Tensor | int, lane: Tensor) -> Tensor:
    return _rotated(lane * _P2 + total, 31) * _P1


def _xxh64(words: list[Tensor], seed: Tensor) -> Tensor:
    """Hash a message of 32-bit words."""
    lanes = [low + high * 2**32 for low, high in zip(words[::2], words[1::2], strict=False)]
    h, striped = seed + _P5, len(lanes) // 4 * 4
    if striped:
        totals = [seed + _signed(_P1 + _P2), seed + _P2, seed, seed - _P1]
        for at, lane in enumerate(lanes[:striped]):
            totals[at % 4] = _round(totals[at % 4], lane)
        h = ops.add_n([_rotated(*pair) for pair in zip(totals, (1, 7, 12, 18), strict=True)])
        for total in totals:
            h = (h ^ _round(0, total)) * _P1 + _P4
    h = h + 4 * len(words)
    for lane in lanes[striped:]:
        h = _rotated(h ^ _round(0, lane), 27) * _P1 + _P4
    if len(words) % 2:
        h = _rotated(h ^ (words[-1] * _P1), 23) * _P2 + _P3
    for bits, prime in ((33, _P2), (29, _P3)):
        h = (h ^ _shifted(h, bits)) * prime
    return h ^ _shifted(h, 32)


@layer()
def hash(input: Tensor, hash_size: int, num_hash: int = 1, name: str | None = None) -> Tensor:
    """Return ``[rows, num_hash, 1]``: each row's XXH64 under each seed, modulo ``hash_size``."""
    require_rank("hash", input, [2])
    if not (isinstance(hash_size, int) and isinstance(num_hash, int)):
        raise TypeError(f"hash: hash_size is {hash_size!r} and num_hash is {num_hash!r}, not ints.")
    if min(hash_size, num_hash, input.shape[1]) < 1:
        raise ValueError(
            f"hash: hash_size is {hash_size}, num_hash is {num_hash} and input has shape "
            f"{input.shape}, but they and its width must be positive."
        )
    columns, shifts = (
        ops.split(input.astype("int64"), input.shape[1], 1),
        range(0, 8 * input.dtype.itemsize, 32),
    )
    h = _xxh64(
        [_shifted(x, bits) & (2**32 - 1) for x in columns for bits in shifts], ops.arange(num_hash)
    )
    remainder = (_shifted(h, 1) % hash_size * 2 + (h & 1)) % hash_size
    return with_lod(remainder.astype(input.dtype).unsqueeze(2), lod_of(input))
