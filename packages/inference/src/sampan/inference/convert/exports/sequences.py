"""Ops on sequences, whose offsets are ordinary tensors here and a LoD in Paddle.

Paddle's ops pass a LoD on by rules of their own. So a tensor has one only from just before an op
that reads it until just after, and as an input or an output of the program.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.core.ops.indexing import put_at, take_at
from sampan.core.ops.shape import size_of
from sampan.inference.convert.exporter import (
    SPELLINGS,
    Node,
    UnsupportedExportError,
    emit,
    exporter,
    spells,
)
from sampan.inference.convert.exports._sizes import number, sizes_of
from sampan.nn.ops import segment as rows
from sampan.static.ir.graph import Value
from sampan.static.ir.variable import Variable

_LOD_DTYPES = (DType.FLOAT32, DType.FLOAT64, DType.INT32, DType.INT64)


def _marked(x: Variable) -> Variable:
    """Let the ops that read ``x`` see that it has a LoD."""
    x._value.lod = (Value("offsets", rows.INDICES),)
    return x


def _divided(x: Tensor, offsets: Tensor) -> Variable:
    return _marked(emit("lod_reset", x=x, y=offsets.astype("int32")))


def _undivided(x: Tensor) -> Any:
    """A slice of the rows has no LoD."""
    return emit("slice", input=x, starts=[0], ends=[2**31 - 1], axes=[0], infer_flags=[1])


def split_input(x: Value) -> None:
    """Let the rest of the program see an input's rows and its offsets as separate tensors."""
    own, divided = exporter(), Variable(x)
    for offsets in reversed(x.lod):
        ones = ops.ones([size_of(divided, 0), 1], "float32")
        # Pooling takes off the innermost level.
        counted = _marked(emit("lod_reset", x=ones, y=divided))
        divided = emit("sequence_pool", x=counted, pooltype="SUM")
        lengths = _undivided(divided).reshape([-1]).astype("int64")
        own.aliases[offsets] = own.found(rows.sequence_offsets(lengths))
    own.aliases[x] = own.found(_undivided(Variable(x)))


def joined_output(name: str, x: Value) -> Value:
    """Return a copy of ``x`` that has its LoD."""
    own, made = exporter(), Value(name, x.spec)
    alike = [each for each in own.result.inputs if each.lod == x.lod]
    if x.spec.dtype in _LOD_DTYPES and (alike or len(x.lod) == 1):
        y = alike[0] if alike else own.operand(Variable(x.lod[0]).astype("int32"))
        own.add(Node("lod_reset", {"x": own.operand(x), "y": y}, [made]))
    else:
        own.native_ops.add("a result's LoD")
        own.add(
            Node("sampan_with_lod", {"x": own.operand(x), "offsets": own.operand(x.lod)}, [made])
        )
    return made


def _lengths(offsets: Tensor) -> Tensor:
    return (offsets[1:] - offsets[:-1]).astype("int64")


def _owners(offsets: Tensor, like: Tensor | None = None) -> Tensor:
    """A row's sequence is the number of those that have ended by it."""
    count = offsets[-1].astype("int64") if like is None else size_of(like, 0)
    ends = offsets[1:]
    marks = put_at(
        ops.zeros([count + 1], "int64"), [ends], ops.ones_like(ends, "int64"), (0,), True
    )
    return marks.cumsum(0)[:-1]


@spells("row_spans")
def _spans(starts: Tensor, lengths: Tensor, limits: Any) -> Tensor:
    offsets = rows.sequence_offsets(lengths)
    shifts = take_at(starts.astype("int64") - offsets[:-1], [_owners(offsets)], (0,))
    return ops.arange(size_of(shifts, 0)) + shifts


@spells("sequence_grid")
def _grid(offsets: Tensor, like: Tensor, most: Any) -> Tensor:
    lengths = _lengths(offsets)
    times = ops.arange(lengths.max() if most is None else number(most))
    places = offsets[:-1].astype("int64").unsqueeze(1) + times
    return (places + 1) * (times < lengths.unsqueeze(1)).astype("int64") - 1


@spells("window_rows")
def _window_rows(offsets: Tensor, like: Tensor, start: Any, size: Any) -> Any:
    owners = _owners(offsets, like)
    first, end = (take_at(offsets, [owners + n], (0,)).astype("int64").unsqueeze(1) for n in (0, 1))
    places = ops.arange(size_of(like, 0)).unsqueeze(1) + (ops.arange(number(size)) + number(start))
    return (places + 1) * ((first <= places) & (places < end)).astype("int64") - 1


@spells("sequence_sum")
def _sum(x: Tensor, offsets: Tensor) -> Tensor:
    blank = ops.zeros([size_of(offsets, 0) - 1, *sizes_of(x, 1)], x.dtype)
    return put_at(blank, [_owners(offsets, x)], x, (0,), True)


@spells("sequence_argmax")
def _argmax(x: Tensor, offsets: Tensor) -> Any:
    if x.dtype is not DType.FLOAT32:
        raise UnsupportedExportError
    return emit("sequence_pool", x=_divided(x, offsets), pooltype="MAX")[1].astype("int64")


SPELLINGS |= {
    "sequence_lengths": lambda offsets, like: _lengths(offsets),
    "row_owners": _owners,
    "sequence_repeats": lambda reference, like: _owners(reference),
    "reshaped_offsets": lambda offsets, like, width: (
        offsets.astype("int64") * size_of(like, 1) // number(width)
    ),
    "crf_tags": lambda label, like: label.reshape([-1]),
    "crf_decode": lambda emission, offsets, transition: _undivided(
        emit("crf_decoding", emission=_divided(emission, offsets), transition=transition)
    ),
    "viterbi": lambda potentials, transitions, lengths, has_ends: emit(
        "viterbi_decode",
        potentials=potentials,
        transitions=transitions,
        lengths=lengths.astype("int64"),
        include_bos_eos_tag=has_ends,
    ),
}


@spells("sequence_lstm")
def _lstm(x: Tensor, offsets: Tensor, weight: Tensor, peepholes: Any, *rest: Any) -> Sequence[Any]:
    projection, h_0, c_0, reverse, activations, cell_clip, projection_clip = rest
    if (cell_clip and projection is None) or (h_0 is None) != (c_0 is None):
        raise UnsupportedExportError
    bias = ops.zeros([weight.shape[1]], x.dtype)
    bias = bias if peepholes is None else ops.concat([bias, peepholes.flatten()])
    names = (f"{part}_activation" for part in ("gate", "cell", "candidate", "proj"))
    results = emit(
        "lstm" if projection is None else "lstmp",
        input=_divided(x, offsets),
        weight=weight,
        bias=bias.unsqueeze(0),
        projection=projection,
        h0=h_0,
        c0=c_0,
        use_peepholes=peepholes is not None,
        is_reverse=bool(reverse),
        cell_clip=cell_clip or 0.0,
        proj_clip=projection_clip or 0.0,
        **dict(zip(names, activations, strict=False)),
    )
    return list(map(_undivided, results))


@spells("sequence_gru")
def _gru(x: Tensor, offsets: Tensor, weight: Tensor, h_0: Any, reverse: bool, *rest: Any) -> Any:
    (gate, candidate), keeps_by_update = rest
    hidden = emit(
        "gru",
        input=_divided(x, offsets),
        weight=weight,
        h0=h_0,
        is_reverse=bool(reverse),
        gate_activation=gate,
        activation=candidate,
        origin_mode=bool(keeps_by_update),
    )
    return _undivided(hidden)


@spells("roi_argmax")
def _roi_argmax(x: Tensor, boxes: Tensor, offsets: Tensor, size: Any, scale: float) -> Any:
    bins = {"pooled_height": size[0], "pooled_width": size[1], "spatial_scale": scale}
    counts = _lengths(offsets).astype("int32")
    _, places = emit("roi_pool", x=x, boxes=boxes, boxes_num=counts, **bins)
    planes = _owners(offsets, boxes).unsqueeze(1) * size_of(x, 1) + ops.arange(size_of(x, 1))
    starts = planes.unsqueeze([2, 3]) * (size_of(x, 2) * size_of(x, 3))
    return ops.where(places < 0, -1, starts + places)
