"""Recurrent layers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.core.loops import scan
from sampan.core.ops.indexing import take_at
from sampan.core.ops.shape import squeeze_op
from sampan.core.ops.sizes import size_of
from sampan.inference.onnx.emit import emit_many
from sampan.inference.onnx.exporter import (
    UnsupportedError,
    exports,
    literal,
    result_spec,
    with_control_flow,
)
from sampan.inference.onnx.ops.sequence import from_steps, to_steps
from sampan.nn.functional.sequence_rnn import ACTIVATIONS, gru_step, gru_weights, lstm_step

# ONNX's op, where each of its gates lies among Paddle's, and its settings.
_CELLS: dict[str, tuple[str, list[int], dict[str, Any]]] = {
    "LSTM": ("LSTM", [0, 3, 1, 2], {}),
    "GRU": ("GRU", [1, 0, 2], {"linear_before_reset": 1}),
    "RNN_TANH": ("RNN", [0], {"activations": ["Tanh"]}),
    "RNN_RELU": ("RNN", [0], {"activations": ["Relu"]}),
}


def _require_known(weight: Tensor) -> None:
    if UNKNOWN in weight.shape:
        raise UnsupportedError("with weights of unknown size")


@exports("rnn")
def _rnn(
    x: Tensor, weights: list[Tensor], lengths: Tensor | None, states: list[Tensor], *rest: Any
) -> list[Tensor]:
    kind, reverse, _ = rest
    op_type, order, settings = _CELLS[kind]
    _require_known(weights[1])
    (steps, batch, _), size = result_spec().shape, weights[1].shape[1]
    rows = literal([gate * size + row for gate in order for row in range(size)])
    input_weight, hidden_weight, *biases = (take_at(w, [rows], (0,)).unsqueeze(0) for w in weights)
    counts = None if lengths is None else lengths.clip(0, size_of(x, 0)).astype("int32")
    outputs, *finals = emit_many(
        op_type,
        [Spec([steps, 1, batch, size], x.dtype), *[Spec([1, batch, size], x.dtype)] * len(states)],
        *(x, input_weight, hidden_weight, ops.concat(biases, 1), counts),
        *(state.unsqueeze(0) for state in states),
        hidden_size=size,
        direction="reverse" if reverse else "forward",
        **settings,
    )
    finals = [squeeze_op(state, (0,)) for state in finals]
    if counts is not None:
        # ONNX gives an empty sequence zeros, and not the state that it started with.
        is_empty = (counts == 0).unsqueeze(1)
        finals = [ops.where(is_empty, *pair) for pair in zip(states, finals, strict=True)]
    return [squeeze_op(outputs, (1,)), *finals]


def _over_sequences(
    step: Callable[..., list[Tensor]],
    x: Tensor,
    offsets: Tensor,
    states: list[tuple[Tensor | None, int]],
    reverse: bool,
) -> list[Tensor]:
    """Return the states at each row. One that is None starts as zeros of its width."""

    def masked(item: list[Tensor], old: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        pairs = zip(step(item[0], *old), old, strict=True)
        new = [ops.where(item[1].unsqueeze(1), *pair) for pair in pairs]
        return new, new

    count = size_of(offsets, 0) - 1
    starts = [ops.zeros([count, width], x.dtype) if s is None else s for s, width in states]
    made = scan(masked, list(to_steps(x, offsets)), starts, reverse)[0]
    return [from_steps(each, x, offsets) for each in made]


@exports("sequence_gru")
@with_control_flow
def _sequence_gru(x: Tensor, offsets: Tensor, weight: Tensor, h_0: Any, *rest: Any) -> Any:
    _require_known(weight)
    weights, (reverse, *settings) = gru_weights(weight), rest

    def step(row: Tensor, hidden: Tensor) -> list[Tensor]:
        return [gru_step(row, hidden, weights, *settings)[0]]

    return _over_sequences(step, x, offsets, [(h_0, weight.shape[0])], reverse)


@exports("sequence_lstm")
@with_control_flow
def _sequence_lstm(x: Tensor, offsets: Tensor, weight: Tensor, *rest: Any) -> list[Tensor]:
    _require_known(weight)
    peepholes, projection, h_0, c_0, reverse, activations, cell_clip, limit = rest
    peepholes = [] if peepholes is None else ops.chunk(peepholes, 3)

    def step(row: Tensor, hidden: Tensor, cell: Tensor) -> list[Tensor]:
        gates = hidden @ weight + row
        *_, gate, cell, output = lstm_step(gates, cell, peepholes, activations, cell_clip)
        if projection is None:
            return [gate * output, cell]
        hidden = ACTIVATIONS[activations[3]][0](gate * output @ projection)
        return [hidden.clip(-limit, limit) if limit else hidden, cell]

    states = [(h_0, weight.shape[0]), (c_0, weight.shape[1] // 4)]
    return _over_sequences(step, x, offsets, states, reverse)
