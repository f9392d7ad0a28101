"""Chunk F1 and edit distance, over sequences that ``offsets`` divide."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import (
    Spec,
    dims_match,
    product,
    require_kind,
)
from sampan.core.dtypes import DType, Kind
from sampan.core.ops.ufuncs import ufunc_accumulate
from sampan.nn.ops.segment import checked_lengths, count_sequences

__all__: list[str] = []


# A label is `type * len(kinds) + kind`. B begins a chunk, E ends one, S does both and I neither.
CHUNK_SCHEMES = {"IOB": "BI", "IOE": "IE", "IOBES": "BIES", "plain": "S"}


def _chunks(
    labels: Sequence[int], bounds: Sequence[int], kinds: str, types: int
) -> set[tuple[int, int, int]]:
    """Return the first row, the last row and the type of each chunk."""
    found = set()
    for start, end in itertools.pairwise(bounds):
        parsed = [(n // len(kinds), kinds[n % len(kinds)]) for n in labels[start:end]]
        first = start
        pairs = itertools.pairwise([*parsed, (-1, "B")])
        for row, ((type, kind), (next_type, next_kind)) in enumerate(pairs, start):
            if type != next_type or kind in "ES" or next_kind in "BS":
                if type != types:
                    found.add((first, row, type))
                first = row + 1
    return found


def _infer_chunks(
    guess: Spec, label: Spec, offsets: Spec, scheme: str, types: int, excluded: tuple[int, ...]
) -> list[Spec]:
    count_sequences(offsets, label)
    require_kind([Kind.INTEGER], input=guess, label=label)
    if scheme not in CHUNK_SCHEMES:
        raise ValueError(f"chunk_scheme is {scheme!r}, but must be one of {list(CHUNK_SCHEMES)}.")
    if not dims_match(product(guess.shape), product(label.shape)):
        raise ValueError(f"input has shape {guess.shape}, but label has shape {label.shape}.")
    return [Spec([1], DType.FLOAT32)] * 3 + [Spec([1], DType.INT64)] * 3


@op(infer=_infer_chunks)
def chunk_eval(
    xp: Xp,
    guess: Array,
    label: Array,
    offsets: Array,
    scheme: str,
    types: int,
    excluded: tuple[int, ...] = (),
) -> list[Array]:
    """Return precision, recall and F1, and the counts of guessed, true and correct chunks.

    The type after the last of ``types`` is for rows outside any chunk.
    """
    checked_lengths(xp, offsets, label.size)
    kinds, found = CHUNK_SCHEMES[scheme], []
    for tags in (guess.reshape(-1), label.reshape(-1)):
        if (outside := tags[(tags < 0) | (tags > types * len(kinds))]).size:
            raise ValueError(f"the label {outside[0]} is not in [0, {types * len(kinds)}].")
        chunks = _chunks(tags.tolist(), offsets.tolist(), kinds, types)
        found.append({each for each in chunks if each[2] not in excluded})
    predicted, true, correct = map(len, (*found, found[0] & found[1]))
    ratios = (
        correct / max(predicted, 1),
        correct / max(true, 1),
        2 * correct / max(predicted + true, 1),
    )
    return [xp.asarray([each]) for each in (*ratios, predicted, true, correct)]


def _infer_distance(x: Spec, offsets: Spec, y: Spec, y_offsets: Spec, normalized: bool) -> Spec:
    require_kind([Kind.INTEGER], input=x, label=y)
    count, other = count_sequences(offsets, x), count_sequences(y_offsets, y)
    if not dims_match(count, other):
        raise ValueError(f"input has {count} sequences, but label has {other}.")
    return Spec([count, 1], DType.FLOAT32)


@op(infer=_infer_distance)
def edit_distance(
    xp: Xp, x: Array, offsets: Array, y: Array, y_offsets: Array, normalized: bool
) -> Array:
    """Return the Levenshtein distance between each pair of sequences of ids, as a column.

    If ``normalized``, it is divided by the length of the one in ``y``.
    """
    checked_lengths(xp, offsets, x.size)
    lengths = checked_lengths(xp, y_offsets, y.size)
    if normalized and not lengths.all():
        raise ValueError(f"label {lengths.argmin()} is empty, so its length cannot normalize.")
    distances, offsets, y_offsets = xp.zeros(len(lengths)), offsets.tolist(), y_offsets.tolist()
    for at in range(len(lengths)):
        wanted = y.reshape(-1)[y_offsets[at] : y_offsets[at + 1]]
        costs = places = xp.arange(len(wanted) + 1)
        for token in x.reshape(-1)[offsets[at] : offsets[at + 1]]:
            direct = xp.minimum(costs[1:] + 1, costs[:-1] + (wanted != token))
            # A running minimum prices every run of insertions at once.
            costs = (
                ufunc_accumulate(xp, "minimum", xp.concatenate([costs[:1] + 1, direct]) - places)
                + places
            )
        distances[at] = costs[-1]
    return (distances / lengths if normalized else distances)[:, None]
