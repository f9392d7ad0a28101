"""Ops on sequences, whose offsets are ordinary tensors here and a LoD in Paddle.

Paddle's ops pass a LoD on by rules of their own. So a tensor has one only from just before an op
that reads it until just after, and as an input or an output of the program.
"""

from __future__ import annotations

from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.core.ops.indexing import put_at, take_at
from sampan.core.ops.sizes import size_of
from sampan.inference import lod
from sampan.inference.convert.attributes import as_scalar, sizes_of
from sampan.inference.convert.exporter import (
    UnsupportedExportError,
    emit,
    export_op,
    exporter,
    exports,
)
from sampan.inference.convert.nodes import Node
from sampan.inference.convert.schema import (
    BOOL,
    DTYPE,
    FLOAT32,
    INT32,
    INT32_LIST,
    STRING,
    Attr,
    Input,
    Output,
    import_op,
    imports,
)
from sampan.inference.lod import offsets_of
from sampan.nn.functional import crf, sequence
from sampan.nn.functional.beam_search import gather_tree
from sampan.nn.functional.sequence_metrics import chunk_eval
from sampan.nn.functional.vision import unfold
from sampan.nn.ops import segment
from sampan.static.ir.graph import Value
from sampan.static.ir.variable import Variable


def _mark_lod(x: Variable) -> Variable:
    """Let the ops that read ``x`` see that it has a LoD."""
    x._value.lod = (Value("offsets", segment.INDICES),)
    return x


def strip_lod(x: Tensor) -> Any:
    """A slice of the rows has no LoD."""
    return emit("slice", input=x, starts=[0], ends=[2**31 - 1], axes=[0], infer_flags=[1])


def split_input(x: Value) -> None:
    """Let the rest of the program see an input's rows and its offsets as separate tensors."""
    own, divided = exporter(), Variable(x)
    for offsets in reversed(x.lod):
        ones = ops.ones([size_of(divided, 0), 1], "float32")
        # Pooling takes off the innermost level.
        counted = _mark_lod(emit("lod_reset", x=ones, y=divided))
        divided = emit("sequence_pool", x=counted, pooltype="SUM")
        lengths = strip_lod(divided).reshape([-1]).astype("int64")
        own.aliases[offsets] = own.lookup(segment.sequence_offsets(lengths))
    own.aliases[x] = own.lookup(strip_lod(Variable(x)))


_LOD_DTYPES = (DType.FLOAT32, DType.FLOAT64, DType.INT32, DType.INT64)


def joined_output(name: str, x: Value) -> Value:
    """Return a copy of ``x`` that has its LoD."""
    own, made = exporter(), Value(name, x.spec)
    alike = [each for each in own.result.inputs if each.lod == x.lod]
    if x.spec.dtype in _LOD_DTYPES and (alike or len(x.lod) == 1):
        y = alike[0] if alike else own.operand(Variable(x.lod[0]).astype("int32"))
        own.add(Node("lod_reset", {"x": own.operand(x), "y": y}, [made]))
    else:
        own.stored_ops.add("a result's LoD")
        own.add(
            Node("sampan_with_lod", {"x": own.operand(x), "offsets": own.operand(x.lod)}, [made])
        )
    return made


import_op(
    "lod_reset",
    lod.lod_reset,
    inputs=["x", "y"],
    attrs=[Attr("target_lod", INT32_LIST, []), Attr("append", BOOL, False)],
)


def _pool(x: Tensor, kind: str, pad_value: float) -> Any:
    pooled = lod.sequence_pool(x, kind, pad_value)
    if kind.upper() != "MAX":
        return pooled
    rows = sequence.sequence_argmax_op(x, offsets_of("sequence_pool", x))
    return pooled, lod.with_lod(rows.astype("int32"), [])


import_op(
    "sequence_pool",
    _pool,
    inputs=["x"],
    attrs=[
        Attr("pooltype", STRING, "AVERAGE"),
        Attr("pad_value", FLOAT32, 0.0),
        Attr("is_test", BOOL, False, unused=True),
    ],
    outputs=["Out", "MaxIndex"],
)


def attach_lod(x: Tensor, offsets: Tensor) -> Variable:
    """Return ``x`` with ``offsets`` as its LoD, for one of Paddle's ops to read."""
    return _mark_lod(emit("lod_reset", x=x, y=offsets.astype("int32")))


@exports("sequence_argmax")
def _export_sequence_argmax(x: Tensor, offsets: Tensor) -> Any:
    if x.dtype is not DType.FLOAT32:
        raise UnsupportedExportError
    return emit("sequence_pool", x=attach_lod(x, offsets), pooltype="MAX")[1].astype("int64")


import_op("sequence_softmax", lod.sequence_softmax, inputs=["x"])
import_op("sequence_reverse", lod.sequence_reverse, inputs=["x"], outputs=["Y"])
import_op("sequence_concat", lod.sequence_concat, inputs=[Input("x", is_list=True)])
import_op("sequence_slice", lod.sequence_slice, inputs=["x", "offset", "length"])
import_op(
    "sequence_expand", lod.sequence_expand, inputs=["x", "y"], attrs=[Attr("ref_level", INT32, -1)]
)
import_op("sequence_expand_as", lod.sequence_expand_as, inputs=["x", "y"])
import_op(
    "sequence_pad",
    lod.sequence_pad,
    inputs=["x", Input("pad_value", legacy="PadValue")],
    attrs=[Attr("padded_length", INT32, -1)],
    outputs=["Out", "Length"],
)
import_op("sequence_unpad", lod.sequence_unpad, inputs=["x", "length"])
import_op("sequence_reshape", lod.sequence_reshape, inputs=["x"], attrs=[Attr("new_dim", INT32)])
import_op(
    "sequence_enumerate",
    lod.sequence_enumerate,
    inputs=["x"],
    attrs=[Attr("win_size", INT32), Attr("pad_value", INT32, 0)],
)
import_op("row_conv", lod.row_conv, inputs=["x", "filter"])
import_op(
    "crf_decoding",
    lod.crf_decoding,
    inputs=["emission", "transition", "label", "length"],
    outputs=["ViterbiPath"],
)
export_op(
    "crf_decode",
    lambda emission, offsets, transition: strip_lod(
        emit("crf_decoding", emission=attach_lod(emission, offsets), transition=transition)
    ),
)
import_op(
    "ctc_align",
    lod.ctc_align,
    inputs=["input", Input("length", legacy="InputLength")],
    attrs=[
        Attr("blank", INT32, 0),
        Attr("merge_repeated", BOOL, True),
        Attr("padding_value", INT32, 0),
    ],
    outputs=["Output", "OutputLength"],
)
import_op(
    "linear_chain_crf",
    lambda x, transition, label, length: lod.with_lod(
        crf.crf_loss(
            *lod.rows_of("linear_chain_crf", x, length), transition, lod.rows_like(label, length)
        ),
        [],
    ),
    inputs=["emission", "transition", "label", "length"],
    outputs=[
        "LogLikelihood",
        Output("Alpha", intermediate=True),
        Output("EmissionExps", intermediate=True),
        Output("TransitionExps", intermediate=True),
    ],
)
import_op(
    "chunk_eval",
    lambda guess, label, length, types, scheme, excluded: tuple(
        chunk_eval(
            lod.rows_like(guess, length),
            *lod.rows_of("chunk_eval", label, length),
            *(scheme, types, tuple(excluded)),
        )
    ),
    inputs=["inference", "label", Input("seq_length", legacy="SeqLength")],
    attrs=[
        Attr("num_chunk_types", INT32),
        Attr("chunk_scheme", STRING, "IOB"),
        Attr("excluded_chunk_types", INT32_LIST, []),
    ],
    outputs=[
        "Precision",
        "Recall",
        "F1-Score",
        "NumInferChunks",
        "NumLabelChunks",
        "NumCorrectChunks",
    ],
)
import_op(
    "sequence_mask",
    sequence.sequence_mask,
    inputs=["x", Attr("max_len", INT32, -1, legacy="maxlen", legacy_tensor="MaxLenTensor")],
    attrs=[Attr("out_dtype", DTYPE)],
    outputs=["Y"],
)
export_op(
    "sequence_mask",
    lambda x, most: (
        ops.arange(x.max().astype("int64") if most is None else as_scalar(most)) < x.unsqueeze(-1)
    ),
)
import_op("gather_tree", gather_tree, inputs=["ids", "parents"])
export_op("gather_tree", lambda ids, parents: emit("gather_tree", ids=ids, parents=parents))
import_op(
    "viterbi_decode",
    lambda *given: tuple(crf.viterbi(*given)),
    inputs=[
        Input("potentials", legacy="Input"),
        Input("transitions", legacy="Transition"),
        Input("lengths", legacy="Length"),
    ],
    attrs=[Attr("include_bos_eos_tag", BOOL, True)],
    outputs=["Scores", "Path"],
)
export_op(
    "viterbi",
    lambda potentials, transitions, lengths, has_ends: emit(
        "viterbi_decode",
        potentials=potentials,
        transitions=transitions,
        lengths=lengths.astype("int64"),
        include_bos_eos_tag=has_ends,
    ),
)
import_op(
    "sequence_conv",
    lambda x, *rest: sequence.sequence_conv(x, offsets_of("sequence_conv", x), *rest),
    inputs=["x", "filter"],
    attrs=[
        Attr("start", INT32, 0, legacy="contextStart"),
        Attr("size", INT32, legacy="contextLength"),
    ],
)


@imports(
    "im2sequence",
    inputs=["x"],
    attrs=[
        Attr("kernels", INT32_LIST),
        Attr("strides", INT32_LIST, [1, 1]),
        Attr("paddings", INT32_LIST, [0, 0, 0, 0]),
    ],
)
def _import_im2sequence(x: Tensor, *windows: Any) -> Tensor:
    columns = unfold(x, *windows)
    offsets = ops.arange(size_of(x, 0) + 1) * size_of(columns, 2)
    return lod.with_lod(columns.swapaxes(1, 2).flatten(0, 1), [offsets])


# Ops of Sampan's that are exported as several of Paddle's, or as none.

export_op(
    "with_spare_row",
    lambda x, value: ops.concat([x, ops.full([1, *sizes_of(x, 1)], value, x.dtype)]),
)
export_op(
    "sequence_offsets",
    lambda lengths: ops.concat([ops.zeros([1], "int64"), lengths.astype("int64").cumsum()]),
)


def row_owners(offsets: Tensor, like: Tensor | None = None) -> Tensor:
    """A row's sequence is the number of those that have ended by it."""
    count = offsets[-1].astype("int64") if like is None else size_of(like, 0)
    ends = offsets[1:]
    marks = put_at(
        ops.zeros([count + 1], "int64"), [ends], ops.ones_like(ends, "int64"), (0,), True
    )
    return marks.cumsum(0)[:-1]


@exports("row_spans")
def _export_row_spans(starts: Tensor, lengths: Tensor, limits: Any) -> Tensor:
    offsets = segment.sequence_offsets(lengths)
    shifts = take_at(starts.astype("int64") - offsets[:-1], [row_owners(offsets)], (0,))
    return ops.arange(size_of(shifts, 0)) + shifts


def sequence_lengths(offsets: Tensor) -> Tensor:
    """Return the length of each sequence."""
    return (offsets[1:] - offsets[:-1]).astype("int64")


@exports("sequence_grid")
def _export_sequence_grid(offsets: Tensor, like: Tensor, most: Any) -> Tensor:
    lengths = sequence_lengths(offsets)
    times = ops.arange(lengths.max() if most is None else as_scalar(most))
    places = offsets[:-1].astype("int64").unsqueeze(1) + times
    return (places + 1) * (times < lengths.unsqueeze(1)).astype("int64") - 1


@exports("window_rows")
def _export_window_rows(offsets: Tensor, like: Tensor, start: Any, size: Any) -> Any:
    owners = row_owners(offsets, like)
    first, end = (take_at(offsets, [owners + n], (0,)).astype("int64").unsqueeze(1) for n in (0, 1))
    places = ops.arange(size_of(like, 0)).unsqueeze(1) + (
        ops.arange(as_scalar(size)) + as_scalar(start)
    )
    return (places + 1) * ((first <= places) & (places < end)).astype("int64") - 1


@exports("sequence_sum")
def _export_sequence_sum(x: Tensor, offsets: Tensor) -> Tensor:
    blank = ops.zeros([size_of(offsets, 0) - 1, *sizes_of(x, 1)], x.dtype)
    return put_at(blank, [row_owners(offsets, x)], x, (0,), True)


export_op("sequence_lengths", lambda offsets, like: sequence_lengths(offsets))
export_op("row_owners", row_owners)
export_op("sequence_repeats", lambda reference, like: row_owners(reference))
export_op(
    "reshaped_offsets",
    lambda offsets, like, width: offsets.astype("int64") * size_of(like, 1) // as_scalar(width),
)
export_op("crf_tags", lambda label, like: label.reshape([-1]))
