"""Layers on sequences of different lengths, which a variable's LoD marks off among its rows."""

from __future__ import annotations

from collections.abc import Sequence

from paddle import _lazy
from paddle.fluid._adapting import Helper, activate, builds, layer, operator
from sampan.core import Tensor, ops
from sampan.core.dtypes import DTypeLike
from sampan.inference import lod
from sampan.inference.lod import lod_of, offsets_of, with_lod
from sampan.nn.functional import sequence
from sampan.nn.parameters import ParamAttrLike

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


sequence_concat = layer()(lod.sequence_concat)
sequence_enumerate = layer()(lod.sequence_enumerate)
sequence_expand = layer()(lod.sequence_expand)
sequence_expand_as = layer()(lod.sequence_expand_as)
sequence_pad = layer()(lod.sequence_pad)
sequence_reshape = layer()(lod.sequence_reshape)
sequence_reverse = layer()(lod.sequence_reverse)
sequence_slice = layer()(lod.sequence_slice)
sequence_unpad = layer()(lod.sequence_unpad)


@layer()
def lod_reset(
    x: Tensor, y: Tensor | None = None, target_lod: Sequence[int] | None = None
) -> Tensor:
    """Give ``x`` the LoD of ``y``, or else the offsets that ``y`` or ``target_lod`` holds."""
    return lod.lod_reset(x, y, target_lod, False)


@layer("lod_reset")
def lod_append(x: Tensor, level: Tensor | Sequence[int]) -> Tensor:
    """Add an innermost level of offsets to the LoD of ``x``."""
    return lod.lod_reset(x, None, level, True)


@layer()
def sequence_pool(
    input: Tensor, pool_type: str, is_test: bool = False, pad_value: float = 0.0
) -> Tensor:
    """Reduce each sequence to a row: "average", "sum", "sqrt", "max", "first" or "last".

    An empty one gives ``pad_value``. ``is_test`` is a hint.
    """
    return lod.sequence_pool(input, pool_type, pad_value)


@layer()
def sequence_softmax(input: Tensor, use_cudnn: bool = False, name: str | None = None) -> Tensor:
    """Return the softmax over each sequence. ``use_cudnn`` is a hint."""
    return lod.sequence_softmax(input)


def sequence_first_step(input: Tensor) -> Tensor:
    """Return the first row of each sequence."""
    return sequence_pool(input, "first")


def sequence_last_step(input: Tensor) -> Tensor:
    """Return the last row of each sequence."""
    return sequence_pool(input, "last")


@layer()
def sequence_mask(
    x: Tensor,
    maxlen: Tensor | int | None = None,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    """Return for each length in ``x`` that many ones, and then zeros up to ``maxlen``."""
    return with_lod(sequence.sequence_mask(x, maxlen, dtype), [])


@layer()
def sequence_scatter(
    input: Tensor, index: Tensor, updates: Tensor, name: str | None = None
) -> Tensor:
    """Add each sequence of ``updates`` to a row of ``input``, in the columns ``index``."""
    offsets = offsets_of("sequence_scatter", index)
    return with_lod(sequence.sequence_scatter(input, index, offsets, updates), lod_of(input))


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
        y = sequence.sequence_conv(input, offsets, weight, start, filter_size)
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
        y = lod.row_conv(input, weight)
    return activate(y, act)


__getattr__, __dir__ = _lazy.attach(__name__)
