"""Functions on variables whose LoD, some levels of offsets, divides their rows into sequences.

The arithmetic on them is in `sampan.core.ops`. An op's result inherits the offsets of its first
input that has any, unless it is known to have another number of rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor, ops, to_tensor
from sampan.core.arguments import require_tensors
from sampan.core.ops.sizes import size_of
from sampan.nn.functional import crf, sequence
from sampan.static.implicit_lod import declare_lod
from sampan.static.ir.builder import current_builder
from sampan.static.ir.variable import Variable

__all__ = ["lod_of", "offsets_of", "with_lod"]


def lod_of(x: Tensor, needed: int = 0) -> list[Tensor]:
    """Return the offsets of ``x`` at each level, the outermost first.

    If it has fewer levels than are ``needed``, the input that it comes from must be fed the rest.
    """
    if needed and isinstance(x, Variable):
        declare_lod(x, needed)
    return list(map(Variable, x._value.lod)) if isinstance(x, Variable) else []


def offsets_of(caller: str, x: Tensor) -> Tensor:
    """Return the offsets that divide the rows of ``x``, or raise if it has none."""
    require_tensors(caller, input=x)
    if not (lod := lod_of(x, 1)):
        raise ValueError(
            f"{caller}: {x.name} has no LoD. In a static program, declare the input with a "
            "lod_level, or give it one with lod_reset."
        )
    return lod[-1]


def with_lod(x: Tensor, lod: Sequence[Tensor]) -> Tensor:
    """Return a copy of ``x`` whose offsets are ``lod``."""
    result = ops.clone(x)
    if (builder := current_builder()) is not None:
        builder.value_of(result).lod = tuple(map(builder.value_of, lod))
    elif lod:
        raise RuntimeError("Only the variables of a static program can have a LoD.")
    return result


def _with_offsets(result: tuple[Tensor, Tensor], like: Tensor | None = None) -> Tensor:
    """Give rows their new offsets, inside any outer levels of ``like``."""
    return with_lod(result[0], [*([] if like is None else lod_of(like)[:-1]), result[1]])


def _as_offsets(given: Tensor | Sequence[int]) -> Tensor:
    return (given if isinstance(given, Tensor) else to_tensor(given)).flatten().astype("int64")


def sequence_reverse(x: Tensor, name: str | None = None) -> Tensor:
    """Reverse the rows of each sequence."""
    return sequence.sequence_reverse(x, offsets_of("sequence_reverse", x))


def sequence_concat(input: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join the first sequences of all the inputs, then their second ones, and so on."""
    offsets = [offsets_of("sequence_concat", each) for each in input]
    if len(dtypes := {each.dtype.label for each in input}) > 1:
        raise TypeError(f"sequence_concat: the inputs are {sorted(dtypes)}, but must be one dtype.")
    return _with_offsets(sequence.sequence_concat(input, offsets))


def sequence_slice(
    input: Tensor, offset: Tensor, length: Tensor, name: str | None = None
) -> Tensor:
    """Keep from each sequence its ``length`` of rows, from its ``offset`` on."""
    offsets = offsets_of("sequence_slice", input)
    return _with_offsets(sequence.sequence_slice(input, offsets, offset, length), input)


def sequence_expand(x: Tensor, y: Tensor, ref_level: int = -1, name: str | None = None) -> Tensor:
    """Repeat each sequence or row of ``x`` for the length of one at a level of the LoD of ``y``."""
    offsets_of("sequence_expand", y)
    if not -1 <= ref_level < len(levels := lod_of(y, ref_level + 1)):
        raise ValueError(f"sequence_expand: ref_level is {ref_level}, but y has {len(levels)}.")
    if lod := lod_of(x):
        return _with_offsets(sequence.sequence_expand(x, lod[0], levels[ref_level]))
    return _with_offsets((sequence.sequence_expand_as(x, levels[ref_level]), levels[ref_level]))


def sequence_expand_as(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Repeat each row of ``x`` for the length of a sequence of ``y``."""
    offsets = offsets_of("sequence_expand_as", y)
    return _with_offsets((sequence.sequence_expand_as(x, offsets), offsets))


def sequence_pad(
    x: Tensor, pad_value: Tensor, maxlen: int | None = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Return the sequences as ``[count, maxlen, ...]``, and their lengths."""
    longest = None if maxlen == -1 else maxlen
    padded, lengths = sequence.sequence_pad(x, offsets_of("sequence_pad", x), pad_value, longest)
    return with_lod(padded, []), with_lod(lengths, [])


def sequence_unpad(x: Tensor, length: Tensor, name: str | None = None) -> Tensor:
    """Undo `sequence_pad`. Single numbers become a column."""
    return _with_offsets(sequence.sequence_unpad(x.unsqueeze(2) if x.ndim == 2 else x, length))


def sequence_reshape(input: Tensor, new_dim: int) -> Tensor:
    """Divide each sequence's numbers into rows of ``new_dim``."""
    offsets = offsets_of("sequence_reshape", input)
    return _with_offsets(sequence.sequence_reshape(input, offsets, new_dim), input)


def sequence_enumerate(
    input: Tensor, win_size: int, pad_value: int = 0, name: str | None = None
) -> Tensor:
    """Return for each id a row of the ``win_size`` ids from it on, padded at a sequence's end."""
    offsets = offsets_of("sequence_enumerate", input)
    return sequence.sequence_windows(input, offsets, 0, win_size, pad_value).flatten(1)


def lod_reset(x: Tensor, y: Tensor | None, listed: Any, append: bool) -> Tensor:
    """Give ``x`` the LoD of ``y``, or else the offsets in ``y`` or ``listed``."""
    if (given := listed if y is None else y) is None:
        raise ValueError("lod_reset: y or target_lod must be given.")
    # Paddle reads offsets only from int32, so any other y is there for its LoD.
    levels = (y is not None and lod_of(y, int(y.dtype.label != "int32"))) or [_as_offsets(given)]
    return with_lod(x, [*lod_of(x), levels[-1]] if append else levels)


def sequence_pool(x: Tensor, pool_type: str, pad_value: float) -> Tensor:
    """Reduce each innermost sequence to a row."""
    pooled = sequence.sequence_pool(x, offsets_of("sequence_pool", x), pool_type, pad_value)
    return with_lod(pooled, lod_of(x)[:-1])


def sequence_softmax(x: Tensor) -> Tensor:
    """Return the softmax over each sequence."""
    return sequence.sequence_softmax(x, offsets_of("sequence_softmax", x))


def row_conv(x: Tensor, weight: Tensor) -> Tensor:
    """Weigh each row and those after it, by a LoD or along the second of three axes."""
    if x.ndim == 2:
        return sequence.row_conv(x, offsets_of("row_conv", x), weight)
    offsets = ops.arange(ops.shape(x)[0] + 1) * ops.shape(x)[1]
    return sequence.row_conv(x.flatten(0, 1), offsets, weight).reshape(ops.shape(x))


def rows_of(caller: str, x: Tensor, length: Tensor | None) -> tuple[Tensor, Tensor]:
    """Return the rows and the offsets of sequences that have a LoD, or are padded to ``length``."""
    return (x, offsets_of(caller, x)) if length is None else sequence.sequence_unpad(x, length)


def rows_like(x: Tensor, length: Tensor | None) -> Tensor:
    """Return only the rows of `rows_of`, which needs no LoD."""
    return x if length is None else sequence.sequence_unpad(x, length)[0]


def crf_decoding(
    x: Tensor, transition: Tensor, label: Tensor | None, length: Tensor | None
) -> Tensor:
    """Return the likeliest tags under a random field, or 1 where they equal ``label``."""
    emission, offsets = rows_of("crf_decoding", x, length)
    tags = crf.crf_decode(emission, offsets, transition)
    if label is not None:
        tags = (tags == rows_like(label, length).reshape([-1, 1])).astype("int64")
    if length is None:
        return tags
    return sequence.sequence_pad(tags[:, 0], offsets, 0, size_of(x, 1))[0]


def ctc_align(x: Tensor, length: Tensor | None, blank: int, merges: bool, padding: int) -> Any:
    """Drop repeated ids if ``merges``, and then blanks. Padded rows come with their new lengths."""
    ids, offsets = rows_of("ctc_align", x, length)
    ids = ids.flatten()
    if merges:
        previous = sequence.sequence_windows(ids, offsets, -1, 1, blank).flatten()
        ids = ops.where(ids == previous, blank, ids)
    ids, offsets = sequence.sequence_erase(ids, offsets, [blank])
    if length is None:
        return _with_offsets((ids.unsqueeze(1), offsets), x)
    padded, lengths = sequence.sequence_pad(ids, offsets, padding, size_of(x, 1))
    return padded, lengths.unsqueeze(1)
