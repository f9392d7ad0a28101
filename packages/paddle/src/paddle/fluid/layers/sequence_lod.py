"""Layers on sequences of different lengths, which a variable's LoD marks off among its rows."""

from __future__ import annotations

from collections.abc import Sequence

from paddle.fluid._adapting import Helper, activate, builds, layer, operator
from sampan.core import Tensor, ops, to_tensor
from sampan.core.dtypes import DTypeLike
from sampan.core.ops import sequences
from sampan.nn._parameters import ParamAttrLike
from sampan.static.lod import lod_of, offsets_of, with_lod

__all__ = [
    "lod_append",
    "lod_reset",
    "row_conv",
    "sequence_concat",
    "sequence_conv",
    "sequence_enumerate",
    "sequence_expand",
    "sequence_expand_as",
    "sequence_first_step",
    "sequence_last_step",
    "sequence_mask",
    "sequence_pad",
    "sequence_pool",
    "sequence_reshape",
    "sequence_reverse",
    "sequence_scatter",
    "sequence_slice",
    "sequence_softmax",
    "sequence_unpad",
]


def _divided(result: tuple[Tensor, Tensor], like: Tensor | None = None) -> Tensor:
    """Give rows their new offsets, inside any outer levels of ``like``."""
    return with_lod(result[0], [*([] if like is None else lod_of(like)[:-1]), result[1]])


def _as_offsets(given: Tensor | Sequence[int]) -> Tensor:
    return (given if isinstance(given, Tensor) else to_tensor(given)).flatten().astype("int64")


@layer()
def lod_reset(
    x: Tensor, y: Tensor | None = None, target_lod: Sequence[int] | None = None
) -> Tensor:
    """Give ``x`` the LoD of ``y``, or else the offsets that ``y`` or ``target_lod`` holds."""
    if (given := target_lod if y is None else y) is None:
        raise ValueError("lod_reset: y or target_lod must be given.")
    return with_lod(x, (y is not None and lod_of(y)) or [_as_offsets(given)])


@layer("lod_reset")
def lod_append(x: Tensor, level: Tensor | Sequence[int]) -> Tensor:
    """Add an innermost level of offsets to the LoD of ``x``."""
    return with_lod(x, [*lod_of(x), _as_offsets(level)])


@layer()
def sequence_pool(
    input: Tensor, pool_type: str, is_test: bool = False, pad_value: float = 0.0
) -> Tensor:
    """Reduce each sequence to a row: "average", "sum", "sqrt", "max", "first" or "last".

    An empty one gives ``pad_value``. ``is_test`` is a hint.
    """
    offsets = offsets_of("sequence_pool", input)
    pooled = sequences.sequence_pool(input, offsets, pool_type, pad_value)
    return with_lod(pooled, lod_of(input)[:-1])


def sequence_first_step(input: Tensor) -> Tensor:
    """Return the first row of each sequence."""
    return sequence_pool(input, "first")


def sequence_last_step(input: Tensor) -> Tensor:
    """Return the last row of each sequence."""
    return sequence_pool(input, "last")


@layer()
def sequence_softmax(input: Tensor, use_cudnn: bool = False, name: str | None = None) -> Tensor:
    """Return the softmax over each sequence. ``use_cudnn`` is a hint."""
    return sequences.sequence_softmax(input, offsets_of("sequence_softmax", input))


@layer()
def sequence_reverse(x: Tensor, name: str | None = None) -> Tensor:
    """Reverse the rows of each sequence."""
    return sequences.sequence_reverse(x, offsets_of("sequence_reverse", x))


@layer()
def sequence_concat(input: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join the first sequences of all the inputs, then their second ones, and so on."""
    offsets = [offsets_of("sequence_concat", each) for each in input]
    return _divided(sequences.sequence_concat(input, offsets))


@layer()
def sequence_slice(
    input: Tensor, offset: Tensor, length: Tensor, name: str | None = None
) -> Tensor:
    """Keep from each sequence its ``length`` of rows, from its ``offset`` on."""
    offsets = offsets_of("sequence_slice", input)
    return _divided(sequences.sequence_slice(input, offsets, offset, length), input)


@layer()
def sequence_expand(x: Tensor, y: Tensor, ref_level: int = -1, name: str | None = None) -> Tensor:
    """Repeat each sequence or row of ``x`` for the length of one at a level of the LoD of ``y``."""
    offsets_of("sequence_expand", y)
    if not -1 <= ref_level < len(levels := lod_of(y)):
        raise ValueError(f"sequence_expand: ref_level is {ref_level}, but y has {len(levels)}.")
    if lod := lod_of(x):
        return _divided(sequences.sequence_expand(x, lod[0], levels[ref_level]))
    return _divided((sequences.sequence_expand_as(x, levels[ref_level]), levels[ref_level]))


@layer()
def sequence_expand_as(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Repeat each row of ``x`` for the length of a sequence of ``y``."""
    offsets = offsets_of("sequence_expand_as", y)
    return _divided((sequences.sequence_expand_as(x, offsets), offsets))


@layer()
def sequence_pad(
    x: Tensor, pad_value: Tensor, maxlen: int | None = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Return the sequences as ``[count, maxlen, ...]``, and their lengths."""
    longest = None if maxlen == -1 else maxlen
    padded, lengths = sequences.sequence_pad(x, offsets_of("sequence_pad", x), pad_value, longest)
    return with_lod(padded, []), with_lod(lengths, [])


@layer()
def sequence_unpad(x: Tensor, length: Tensor, name: str | None = None) -> Tensor:
    """Undo `sequence_pad`. Single numbers become a column."""
    return _divided(sequences.sequence_unpad(x.unsqueeze(2) if x.ndim == 2 else x, length))


@layer()
def sequence_mask(
    x: Tensor,
    maxlen: Tensor | int | None = None,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    """Return for each length in ``x`` that many ones, and then zeros up to ``maxlen``."""
    return with_lod(sequences.sequence_mask(x, maxlen, dtype), [])


@layer()
def sequence_reshape(input: Tensor, new_dim: int) -> Tensor:
    """Divide each sequence's numbers into rows of ``new_dim``."""
    offsets = offsets_of("sequence_reshape", input)
    return _divided(sequences.sequence_reshape(input, offsets, new_dim), input)


@layer()
def sequence_scatter(
    input: Tensor, index: Tensor, updates: Tensor, name: str | None = None
) -> Tensor:
    """Add each sequence of ``updates`` to a row of ``input``, in the columns ``index``."""
    offsets = offsets_of("sequence_scatter", index)
    return with_lod(sequences.sequence_scatter(input, index, offsets, updates), lod_of(input))


@layer()
def sequence_enumerate(
    input: Tensor, win_size: int, pad_value: int = 0, name: str | None = None
) -> Tensor:
    """Return for each id a row of the ``win_size`` ids from it on, padded at a sequence's end."""
    offsets = offsets_of("sequence_enumerate", input)
    return sequences.sequence_windows(input, offsets, 0, win_size, pad_value).flatten(1)


@builds
def sequence_conv(
    input: Tensor,
    num_filters: int,
    filter_size: int = 3,
    filter_stride: int = 1,
    padding: bool = True,
    padding_start: int | None = None,
    bias_attr: ParamAttrLike = None,
    param_attr: ParamAttrLike = None,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Convolve each sequence with windows that begin ``padding_start`` rows after each row."""
    if filter_stride != 1 or not padding:
        raise ValueError(
            f"sequence_conv: filter_stride is {filter_stride} and padding is {padding}, but each "
            "row gives one, so they must be 1 and True."
        )
    offsets, helper = offsets_of("sequence_conv", input), Helper("sequence_conv", name, input.dtype)
    shape = [filter_size * helper.sizes(input, 1)[0], num_filters]
    weight, bias = helper.required_weight(shape, param_attr), helper.bias([num_filters], bias_attr)
    start = -(filter_size // 2) if padding_start is None else padding_start
    with operator("sequence_conv"):
        y = sequences.sequence_conv(input, offsets, weight, start, filter_size)
    with operator("elementwise_add"):
        y = y if bias is None else ops.add(y, bias)
    return activate(y, act)


@builds
def row_conv(
    input: Tensor,
    future_context_size: int,
    param_attr: ParamAttrLike = None,
    act: str | None = None,
) -> Tensor:
    """Weigh each row and ``future_context_size`` after it, column by column."""
    helper = Helper("row_conv", None, input.dtype)
    weight = helper.required_weight([future_context_size + 1, input.shape[-1]], param_attr)
    with operator("row_conv"):
        if input.ndim == 2:
            y = sequences.row_conv(input, offsets_of("row_conv", input), weight)
        else:
            offsets = ops.arange(ops.shape(input)[0] + 1) * ops.shape(input)[1]
            y = sequences.row_conv(input.flatten(0, 1), offsets, weight).reshape(ops.shape(input))
    return activate(y, act)
