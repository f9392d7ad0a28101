"""Ops on sequences of different lengths, which a LoD marks off among a tensor's rows."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor, ops
from sampan.core.ops.shape import size_of
from sampan.inference import lod
from sampan.inference.convert.schema import define, defines
from sampan.inference.lod import offsets_of
from sampan.nn.functional import crf, sequence, sequence_rnn
from sampan.nn.functional.vision import unfold


def _pool(x: Tensor, kind: str, pad_value: float) -> Any:
    pooled = lod.sequence_pool(x, kind, pad_value)
    if kind.upper() != "MAX":
        return pooled
    rows = sequence.sequence_argmax_op(x, offsets_of("sequence_pool", x))
    return pooled, lod.with_lod(rows.astype("int32"), [])


define("lod_reset(x y; target_lod:I=[] append:b=False)", lod.lod_reset)
define(
    "sequence_pool(x; pooltype:s='AVERAGE' pad_value:f=0.0 _is_test:b=False) Out MaxIndex", _pool
)
define("sequence_softmax(x)", lod.sequence_softmax)
define("sequence_reverse(x) Y", lod.sequence_reverse)
define("sequence_concat(x*)", lod.sequence_concat)
define("sequence_slice(x offset length)", lod.sequence_slice)
define("sequence_expand(x y; ref_level:i=-1)", lod.sequence_expand)
define("sequence_expand_as(x y)", lod.sequence_expand_as)
define("sequence_pad(x pad_value/PadValue; padded_length:i=-1) Out Length", lod.sequence_pad)
define("sequence_unpad(x length)", lod.sequence_unpad)
define("sequence_reshape(x; new_dim:i)", lod.sequence_reshape)
define("sequence_enumerate(x; win_size:i pad_value:i=0)", lod.sequence_enumerate)
define("row_conv(x filter)", lod.row_conv)
define("crf_decoding(emission transition label length) ViterbiPath", lod.crf_decoding)
define(
    "ctc_align(input length/InputLength; blank:i=0 merge_repeated:b=True padding_value:i=0) "
    "Output OutputLength",
    lod.ctc_align,
)
define(
    "linear_chain_crf(emission transition label length) "
    "LogLikelihood Alpha? EmissionExps? TransitionExps?",
    lambda x, transition, label, length: lod.with_lod(
        crf.crf_loss(
            *lod.rows_of("linear_chain_crf", x, length), transition, lod.rows_like(label, length)
        ),
        [],
    ),
)
define(
    "chunk_eval(inference label seq_length/SeqLength; num_chunk_types:i chunk_scheme:s='IOB' "
    "excluded_chunk_types:I=[]) "
    "Precision Recall F1-Score NumInferChunks NumLabelChunks NumCorrectChunks",
    lambda guess, label, length, types, scheme, excluded: tuple(
        crf.chunk_eval(
            lod.rows_like(guess, length),
            *lod.rows_of("chunk_eval", label, length),
            *(scheme, types, tuple(excluded)),
        )
    ),
)
define("sequence_mask(x max_len/maxlen|MaxLenTensor:i=-1; out_dtype:t) Y", sequence.sequence_mask)
define("gather_tree(ids parents)", crf.gather_tree)
define(
    "viterbi_decode(potentials/Input transitions/Transition lengths/Length; "
    "include_bos_eos_tag:b=True) Scores Path",
    lambda *given: tuple(crf.viterbi(*given)),
)
define(
    "sequence_conv(x filter; start/contextStart:i=0 size/contextLength:i)",
    lambda x, *rest: sequence.sequence_conv(x, offsets_of("sequence_conv", x), *rest),
)


@defines("im2sequence(x; kernels:I strides:I=[1,1] paddings:I=[0,0,0,0])")
def _im2sequence(x: Tensor, *windows: Any) -> Tensor:
    columns = unfold(x, *windows)
    offsets = ops.arange(size_of(x, 0) + 1) * size_of(columns, 2)
    return lod.with_lod(columns.swapaxes(1, 2).flatten(0, 1), [offsets])


_SCRATCH = "BatchGate? BatchCellPreAct?"
_LSTM = (
    "h0 c0; use_peepholes:b=True is_reverse:b=False gate_activation:s='sigmoid' "
    "cell_activation:s='tanh' candidate_activation:s='tanh' proj_activation:s='tanh' "
    "cell_clip:f=0.0 proj_clip:f=0.0"
)


@defines(
    f"lstm(input weight bias projection/ProjWeight {_LSTM}) Hidden Cell {_SCRATCH}",
    f"lstmp(input weight bias projection/ProjWeight {_LSTM}) "
    f"Projection Cell {_SCRATCH} BatchHidden?",
)
def _lstm(x: Tensor, weight: Tensor, bias: Tensor, projection: Any, *rest: Any) -> Any:
    h_0, c_0, has_peepholes, reverse, *activations, cell_clip, projection_clip = rest
    gates, offsets = weight.shape[1], offsets_of("lstm", x)
    weights = weight, bias[0, gates:] if has_peepholes else None, projection
    settings = reverse, tuple(activations), cell_clip or None, projection_clip or None
    return tuple(
        sequence_rnn.sequence_lstm(x + bias[0, :gates], offsets, *weights, h_0, c_0, *settings)
    )


@defines(
    "gru(input weight bias h0; is_reverse:b=False gate_activation:s='sigmoid' activation:s='tanh' "
    "origin_mode:b=False) Hidden BatchGate? BatchResetHiddenPrev? BatchHidden?"
)
def _gru(x: Tensor, weight: Tensor, bias: Any, h_0: Any, reverse: bool, *rest: Any) -> Tensor:
    gates, offsets = x if bias is None else x + bias, offsets_of("gru", x)
    return sequence_rnn.sequence_gru(gates, offsets, weight, h_0, reverse, rest[:2], rest[2])


@defines(
    "gru_unit(input hidden/HiddenPrev weight bias; gate_activation:i=1 activation:i=2 "
    "origin_mode:b=False) Hidden"
)
def _gru_unit(x: Tensor, hidden: Tensor, weight: Tensor, bias: Any, *rest: Any) -> Tensor:
    names = [("identity", "sigmoid", "tanh", "relu")[code] for code in rest[:2]]
    gates = x if bias is None else x + bias
    return sequence_rnn.gru_step(gates, hidden, sequence_rnn.gru_weights(weight), names, rest[2])[0]


@defines("lstm_unit(x cell/C_prev; forget_bias:f=0.0) H C")
def _lstm_unit(gates: Tensor, cell: Tensor, forget_bias: float) -> Any:
    return sequence_rnn.lstm_unit(gates, cell, forget_bias)
