"""Recurrent layers and their cells."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.ops.indexing import take_at
from sampan.core.ops.sizes import positions
from sampan.inference.convert.exporter import UNUSED, UnsupportedExportError, emit, exports
from sampan.inference.convert.ops.nn import import_dropout
from sampan.inference.convert.ops.sequence import attach_lod, strip_lod
from sampan.inference.convert.schema import (
    BOOL,
    FLOAT32,
    INT32,
    STRING,
    Attr,
    Input,
    Output,
    imports,
)
from sampan.inference.lod import offsets_of
from sampan.nn.functional import sequence_rnn
from sampan.nn.functional.birnn import run_birnn
from sampan.nn.functional.rnn import run_rnn


@imports(
    "rnn",
    inputs=[
        Input("x", legacy="Input"),
        Input("pre_state", legacy="PreState", is_list=True),
        Input("weight_list", legacy="WeightList", is_list=True),
        Input("sequence_length", legacy="SequenceLength"),
        Input("dropout_state_in", legacy="DropoutStateIn", unused=True),
    ],
    attrs=[
        Attr("dropout_prob", FLOAT32, 0.0),
        Attr("is_bidirec", BOOL, False),
        Attr("input_size", INT32, unused=True),
        Attr("hidden_size", INT32, unused=True),
        Attr("num_layers", INT32, 1),
        Attr("mode", STRING),
        Attr("seed", INT32, 0, unused=True),
        Attr("is_test", BOOL, True),
    ],
    outputs=[
        "Out",
        Output("DropoutState", intermediate=True),
        Output("State", is_list=True),
        Output("Reserve", intermediate=True),
    ],
)
def _import_rnn(
    x: Tensor, states: list[Tensor], weights: list[Tensor], lengths: Any, *rest: Any
) -> Any:
    """All the cells' two matrices come first in ``weights``, and then their two biases."""
    rate, is_both, layers, kind, is_test = rest
    directions, ends = 1 + is_both, list[list[Tensor]]()
    for layer in range(layers):
        x = import_dropout(x, rate, is_test, "upscale_in_train") if layer and rate else x
        cells = range(layer * directions, (layer + 1) * directions)
        starts = [2 * cell + offset for cell in cells for offset in (0, 2 * layers * directions)]
        own = [weight for start in starts for weight in weights[start : start + 2]]
        operands = x, [state[cell] for cell in cells for state in states], own, lengths, kind
        passes = run_birnn(*operands) if is_both else [run_rnn(*operands, False)]
        x = ops.concat([output for output, *_ in passes], 2)
        ends += [last for _, *last in passes]
    return x, None, [ops.stack(column) for column in zip(*ends, strict=True)]


@exports("rnn")
def _export_rnn(
    x: Tensor,
    weights: Sequence[Tensor],
    lengths: Any,
    states: Sequence[Tensor],
    kind: str,
    reverse: bool,
    saves: bool,
) -> Any:
    def ordered(sequences: Tensor) -> Tensor:
        """Reverse each sequence within its length, as Paddle's op alone runs forwards."""
        if not reverse or lengths is None:
            return sequences.flip(0) if reverse else sequences
        times = positions(sequences, 0)[..., 0]
        # Paddle's `where` does not broadcast, and a batch that is declared as 1 may grow.
        sources = times + (times < lengths).astype("int64") * (lengths - 1 - 2 * times)
        return take_at(sequences, [sources, positions(sources, 1)], (0, 1))

    if lengths is not None:
        lengths = ops.minimum(lengths.astype("int64"), ops.shape(x)[:1].astype("int64"))
    y, _, last = emit(
        "rnn",
        x=ordered(x),
        # Paddle 3's predictor would unsqueeze in place a state that two cells share.
        pre_state=[state.expand([1, -1, -1]) for state in states],
        weight_list=list(weights),
        sequence_length=None if lengths is None else lengths.astype("int32"),
        dropout_state_in=ops.zeros([1], "uint8"),
        input_size=weights[0].shape[1],
        hidden_size=weights[1].shape[1],
        mode=kind,
    )
    return [ordered(y), *(state[0] for state in last), UNUSED]


_LSTM = [
    Attr("use_peepholes", BOOL, True),
    Attr("is_reverse", BOOL, False),
    Attr("gate_activation", STRING, "sigmoid"),
    Attr("cell_activation", STRING, "tanh"),
    Attr("candidate_activation", STRING, "tanh"),
    Attr("proj_activation", STRING, "tanh"),
    Attr("cell_clip", FLOAT32, 0.0),
    Attr("proj_clip", FLOAT32, 0.0),
]


@imports(
    "lstm",
    inputs=["input", "weight", "bias", Input("projection", legacy="ProjWeight"), "h0", "c0"],
    attrs=_LSTM,
    outputs=[
        "Hidden",
        "Cell",
        Output("BatchGate", intermediate=True),
        Output("BatchCellPreAct", intermediate=True),
    ],
)
@imports(
    "lstmp",
    inputs=["input", "weight", "bias", Input("projection", legacy="ProjWeight"), "h0", "c0"],
    attrs=_LSTM,
    outputs=[
        "Projection",
        "Cell",
        Output("BatchGate", intermediate=True),
        Output("BatchCellPreAct", intermediate=True),
        Output("BatchHidden", intermediate=True),
    ],
)
def _import_lstm(x: Tensor, weight: Tensor, bias: Tensor, projection: Any, *rest: Any) -> Any:
    h_0, c_0, has_peepholes, reverse, *activations, cell_clip, projection_clip = rest
    gates, offsets = weight.shape[1], offsets_of("lstm", x)
    weights = weight, bias[0, gates:] if has_peepholes else None, projection
    settings = reverse, tuple(activations), cell_clip or None, projection_clip or None
    return tuple(
        sequence_rnn.sequence_lstm(x + bias[0, :gates], offsets, *weights, h_0, c_0, *settings)
    )


@exports("sequence_lstm")
def _export_sequence_lstm(
    x: Tensor, offsets: Tensor, weight: Tensor, peepholes: Any, *rest: Any
) -> Sequence[Any]:
    projection, h_0, c_0, reverse, activations, cell_clip, projection_clip = rest
    if (cell_clip and projection is None) or (h_0 is None) != (c_0 is None):
        raise UnsupportedExportError
    bias = ops.zeros([weight.shape[1]], x.dtype)
    bias = bias if peepholes is None else ops.concat([bias, peepholes.flatten()])
    names = (f"{part}_activation" for part in ("gate", "cell", "candidate", "proj"))
    results = emit(
        "lstm" if projection is None else "lstmp",
        input=attach_lod(x, offsets),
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
    return list(map(strip_lod, results))


@imports(
    "gru",
    inputs=["input", "weight", "bias", "h0"],
    attrs=[
        Attr("is_reverse", BOOL, False),
        Attr("gate_activation", STRING, "sigmoid"),
        Attr("activation", STRING, "tanh"),
        Attr("origin_mode", BOOL, False),
    ],
    outputs=[
        "Hidden",
        Output("BatchGate", intermediate=True),
        Output("BatchResetHiddenPrev", intermediate=True),
        Output("BatchHidden", intermediate=True),
    ],
)
def _import_gru(
    x: Tensor, weight: Tensor, bias: Any, h_0: Any, reverse: bool, *rest: Any
) -> Tensor:
    gates, offsets = x if bias is None else x + bias, offsets_of("gru", x)
    return sequence_rnn.sequence_gru(gates, offsets, weight, h_0, reverse, rest[:2], rest[2])


@exports("sequence_gru")
def _export_sequence_gru(
    x: Tensor, offsets: Tensor, weight: Tensor, h_0: Any, reverse: bool, *rest: Any
) -> Any:
    (gate, candidate), keeps_by_update = rest
    hidden = emit(
        "gru",
        input=attach_lod(x, offsets),
        weight=weight,
        h0=h_0,
        is_reverse=bool(reverse),
        gate_activation=gate,
        activation=candidate,
        origin_mode=bool(keeps_by_update),
    )
    return strip_lod(hidden)


@imports(
    "gru_unit",
    inputs=["input", Input("hidden", legacy="HiddenPrev"), "weight", "bias"],
    attrs=[
        Attr("gate_activation", INT32, 1),
        Attr("activation", INT32, 2),
        Attr("origin_mode", BOOL, False),
    ],
    outputs=["Hidden"],
)
def _import_gru_unit(x: Tensor, hidden: Tensor, weight: Tensor, bias: Any, *rest: Any) -> Tensor:
    names = [("identity", "sigmoid", "tanh", "relu")[code] for code in rest[:2]]
    gates = x if bias is None else x + bias
    return sequence_rnn.gru_step(gates, hidden, sequence_rnn.gru_weights(weight), names, rest[2])[0]


@imports(
    "lstm_unit",
    inputs=["x", Input("cell", legacy="C_prev")],
    attrs=[Attr("forget_bias", FLOAT32, 0.0)],
    outputs=["H", "C"],
)
def _import_lstm_unit(gates: Tensor, cell: Tensor, forget_bias: float) -> Any:
    return sequence_rnn.lstm_unit(gates, cell, forget_bias)
