"""LSTM and GRU layers over sequences of different lengths, as `offsets` describes them.

Each takes one step in all sequences at once. Its gradient recomputes the gates of every row in one
product, from the outputs, so that a step of the backward loop has little left to do. The input is
already projected onto the gates, and has their bias.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from sampan.core.dispatch.op import composite
from sampan.core.dispatch.shape_inference import (
    FLOATING,
    Spec,
    require_kind,
    require_same_dtype,
    shapes_match,
)
from sampan.core.ops.concat_split import chunk, concat, split
from sampan.core.ops.creation import ones_like
from sampan.core.ops.matmul import matmul
from sampan.core.ops.nn.activation import relu, sigmoid
from sampan.core.ops.unary import tanh
from sampan.core.tensor import Tensor
from sampan.nn.functional.packed_sequence import PackedSteps, active_rows, add_recurrent_grad
from sampan.nn.ops.segment import count_sequences

__all__: list[str] = []

_Unary = Callable[[Tensor], Tensor]

# Each activation, and its slope as a function of its result.
ACTIVATIONS: dict[str, tuple[_Unary, _Unary]] = {
    "sigmoid": (sigmoid, lambda y: y * (1 - y)),
    "tanh": (tanh, lambda y: 1 - y * y),
    "relu": (relu, lambda y: (y > 0).astype(y.dtype)),
    "identity": (lambda x: x, ones_like),
}


def _check(names: Sequence[str], shapes: dict[str, tuple[Spec | None, list[int]]]) -> None:
    for name in names:
        if name not in ACTIVATIONS:
            raise ValueError(f"the activation {name!r} is not one of {list(ACTIVATIONS)}.")
    specs = {name: spec for name, (spec, _) in shapes.items()}
    require_kind(FLOATING, **specs)
    require_same_dtype(**specs)
    for name, (spec, shape) in shapes.items():
        if spec is not None and not shapes_match(spec.shape, shape):
            raise ValueError(f"{name} has shape {spec.shape}, but must have shape {shape}.")


def _infer_lstm(
    x: Spec,
    offsets: Spec,
    weight: Spec,
    peepholes: Spec | None,
    projection: Spec | None,
    h_0: Spec | None,
    c_0: Spec | None,
    reverse: bool,
    activations: tuple[str, ...],
    *_: float | None,
) -> list[Spec]:
    count, rows = count_sequences(offsets, x), x.shape[0]
    size = weight.shape[-1] // 4 if weight.ndim else 0
    width = size if projection is None or not projection.ndim else projection.shape[-1]
    shapes = {
        "weight": (weight, [width, 4 * size]),
        "the input": (x, [rows, 4 * size]),
        "peepholes": (peepholes, [3 * size]),
        "projection": (projection, [size, width]),
        "h_0": (h_0, [count, width]),
        "c_0": (c_0, [count, size]),
    }
    _check(activations, shapes)
    return [Spec([rows, width], x.dtype), Spec([rows, size], x.dtype)]


def lstm_step(
    gates: Tensor,
    cell: Tensor,
    peepholes: Sequence[Tensor],
    activations: Sequence[str],
    cell_clip: float | None,
) -> tuple[Tensor, ...]:
    """Return the candidate, the three gates, the new cell and its activation."""
    gate_act, cell_act, candidate_act = (ACTIVATIONS[name][0] for name in activations[:3])
    candidate, input_gate, forget_gate, output_gate = chunk(gates, 4, 1)
    if peepholes:
        input_gate, forget_gate = (
            input_gate + cell * peepholes[0],
            forget_gate + cell * peepholes[1],
        )
    candidate, input_gate, forget_gate = (
        candidate_act(candidate),
        gate_act(input_gate),
        gate_act(forget_gate),
    )
    cell = candidate * input_gate + cell * forget_gate
    if cell_clip:
        cell = cell.clip(-cell_clip, cell_clip)
    output_gate = gate_act(output_gate + cell * peepholes[2] if peepholes else output_gate)
    return candidate, input_gate, forget_gate, output_gate, cell, cell_act(cell)


@composite(infer=_infer_lstm)
def sequence_lstm(
    x: Tensor,
    offsets: Tensor,
    weight: Tensor,
    peepholes: Tensor | None = None,
    projection: Tensor | None = None,
    h_0: Tensor | None = None,
    c_0: Tensor | None = None,
    reverse: bool = False,
    activations: tuple[str, ...] = ("sigmoid", "tanh", "tanh", "tanh"),
    cell_clip: float | None = None,
    projection_clip: float | None = None,
) -> list[Tensor]:
    """Return the output and the cell at each row.

    The columns of ``x`` and ``weight`` hold the candidate and the input, forget and output gates.
    ``peepholes`` weigh the cell for those gates, and ``projection`` maps the output to another
    width. ``activations`` are those of the gates, the cell, the candidate and the projection.
    """
    steps, (width, columns) = PackedSteps(offsets, x, reverse), weight.shape
    hidden = steps.sort_by_length(steps.initial(h_0, width, x))
    cell = steps.sort_by_length(steps.initial(c_0, columns // 4, x))
    peephole_weights, hiddens, cells = [] if peepholes is None else chunk(peepholes, 3), [], []
    for batch in steps.split(x):
        gates = matmul(active_rows(hidden, batch), weight) + batch
        *_, output_gate, cell, cell_output = lstm_step(
            gates, active_rows(cell, batch), peephole_weights, activations, cell_clip
        )
        hidden = output_gate * cell_output
        if projection is not None:
            hidden = ACTIVATIONS[activations[3]][0](matmul(hidden, projection))
            if projection_clip:
                hidden = hidden.clip(-projection_clip, projection_clip)
        hiddens.append(hidden)
        cells.append(cell)
    return [steps.join(hiddens), steps.join(cells)]


def _with_absent(grads: Sequence[Tensor], *inputs: Tensor | None) -> list[Tensor | None]:
    """Spread the gradients of the inputs that are present over all of them."""
    remaining = iter(grads)
    return [None if each is None else next(remaining) for each in inputs]


@sequence_lstm.gradient("x", "weight", "peepholes", "projection", "h_0", "c_0")
def _(
    grad: list[Tensor],
    out: list[Tensor],
    x: Tensor,
    offsets: Tensor,
    weight: Tensor,
    peepholes: Tensor | None,
    projection: Tensor | None,
    h_0: Tensor | None,
    c_0: Tensor | None,
    reverse: bool,
    activations: tuple[str, ...],
    cell_clip: float | None,
    projection_clip: float | None,
) -> list[Tensor | None]:
    inputs = x, weight, peepholes, projection, h_0, c_0
    settings = reverse, activations, cell_clip, projection_clip
    return _with_absent(sequence_lstm_grad_op(grad, out, offsets, *inputs, *settings), *inputs)


def _infer_grads(grad: Any, out: Any, offsets: Spec, *rest: Any) -> list[Spec]:
    return [each for each in rest if isinstance(each, Spec)]


def _is_unclipped(y: Tensor, limit: float) -> Tensor:
    return (y.abs() < limit).astype(y.dtype)


@composite(infer=_infer_grads)
def sequence_lstm_grad_op(
    grads: Sequence[Tensor],
    outputs: Sequence[Tensor],
    offsets: Tensor,
    x: Tensor,
    weight: Tensor,
    peepholes: Tensor | None,
    projection: Tensor | None,
    h_0: Tensor | None,
    c_0: Tensor | None,
    reverse: bool,
    activations: tuple[str, ...],
    cell_clip: float | None,
    projection_clip: float | None,
) -> list[Tensor]:
    steps, (hidden, cell) = PackedSteps(offsets, x, reverse), outputs
    old_hidden, old_cell = steps.previous(hidden, h_0), steps.previous(cell, c_0)
    peephole_weights = [] if peepholes is None else chunk(peepholes, 3)
    candidate, input_gate, forget_gate, output_gate, _, cell_output = lstm_step(
        matmul(old_hidden, weight) + x, old_cell, peephole_weights, activations, cell_clip
    )

    # Each of these is the slope of the output or of the cell, with respect to what it is named for.
    gate_act, cell_act, candidate_act = (ACTIVATIONS[name][1] for name in activations[:3])
    by_output, by_cell = cell_output * gate_act(output_gate), output_gate * cell_act(cell_output)
    by_candidate, by_input = input_gate * candidate_act(candidate), candidate * gate_act(input_gate)
    by_forget, by_old = old_cell * gate_act(forget_gate), forget_gate
    if peephole_weights:
        by_cell = by_cell + by_output * peephole_weights[2]
        by_old = by_old + by_input * peephole_weights[0] + by_forget * peephole_weights[1]
    slopes = [by_candidate, by_input, by_forget, by_old]
    if cell_clip:
        slopes = [each * _is_unclipped(cell, cell_clip) for each in slopes]
    by_projected = []
    if projection is not None:
        slope = ACTIVATIONS[activations[3]][1](hidden)
        by_projected = [
            slope * _is_unclipped(hidden, projection_clip) if projection_clip else slope
        ]

    recurrent, dh, dc = weight.t().contiguous(), None, None
    gate_grads, projected_grads = [], []
    for step in steps.reversed_batches(*grads, by_output, by_cell, *slopes, *by_projected):
        given_dh, given_dc, by_output, by_cell, by_candidate, by_input, by_forget, by_old = step[:8]
        dh = add_recurrent_grad(given_dh, dh)
        if projection is not None:
            projected_grads.append(dh * step[8])
            dh = matmul(projected_grads[-1], projection, False, True)
        dc = add_recurrent_grad(given_dc, dc) + dh * by_cell
        gate_grads.append(
            concat([dc * by_candidate, dc * by_input, dc * by_forget, dh * by_output], 1)
        )
        dh, dc = matmul(gate_grads[-1], recurrent), dc * by_old

    dx = steps.join(gate_grads[::-1])
    results = [dx, matmul(old_hidden, dx, True)]
    if peephole_weights:
        pairs = zip(chunk(dx, 4, 1)[1:], (old_cell, old_cell, cell), strict=True)
        results.append(concat([(part * seen).sum(0) for part, seen in pairs]))
    if projection is not None:
        results.append(matmul(output_gate * cell_output, steps.join(projected_grads[::-1]), True))
    firsts = zip((h_0, c_0), (dh, dc), strict=True)
    return results + [steps.unsort(d) for s, d in firsts if s is not None and d is not None]


def _infer_gru(
    x: Spec,
    offsets: Spec,
    weight: Spec,
    h_0: Spec | None,
    reverse: bool,
    activations: tuple[str, ...],
    keeps_by_update: bool,
) -> Spec:
    count, rows = count_sequences(offsets, x), x.shape[0]
    size = weight.shape[-1] // 3 if weight.ndim else 0
    shapes = {
        "weight": (weight, [size, 3 * size]),
        "the input": (x, [rows, 3 * size]),
        "h_0": (h_0, [count, size]),
    }
    _check(activations, shapes)
    return Spec([rows, size], x.dtype)


def gru_weights(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Unpack the matrix of the two gates and that of the candidate, which lie end to end."""
    size = weight.shape[0]
    gates, candidate = split(weight.flatten(), [2 * size * size, size * size])
    return gates.reshape([size, 2 * size]), candidate.reshape([size, size])


def gru_step(
    x: Tensor,
    hidden: Tensor,
    weights: tuple[Tensor, Tensor],
    activations: Sequence[str],
    keeps_by_update: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return the new state, the update and reset gates, and the candidate, for one step."""
    gate_act, candidate_act = (ACTIVATIONS[name][0] for name in activations)
    size = weights[1]._shape[0]
    for_gates, for_candidate = split(x, [2 * size, size], 1)
    update, reset = chunk(gate_act(matmul(hidden, weights[0]) + for_gates), 2, 1)
    candidate = candidate_act(matmul(reset * hidden, weights[1]) + for_candidate)
    start, end = (candidate, hidden) if keeps_by_update else (hidden, candidate)
    return start + update * (end - start), update, reset, candidate


@composite(infer=_infer_gru)
def sequence_gru(
    x: Tensor,
    offsets: Tensor,
    weight: Tensor,
    h_0: Tensor | None = None,
    reverse: bool = False,
    activations: tuple[str, ...] = ("sigmoid", "tanh"),
    keeps_by_update: bool = False,
) -> Tensor:
    """Return the state at each row.

    The columns of ``x`` hold the update gate, the reset gate and the candidate, and `gru_weights`
    unpacks ``weight``. ``activations`` are those of the gates and of the candidate. The update gate
    is the share of the candidate, or with ``keeps_by_update`` that of the old state.
    """
    steps, weights, hiddens = PackedSteps(offsets, x, reverse), gru_weights(weight), []
    hidden = steps.sort_by_length(steps.initial(h_0, weight.shape[0], x))
    for batch in steps.split(x):
        hidden, *_ = gru_step(
            batch, active_rows(hidden, batch), weights, activations, keeps_by_update
        )
        hiddens.append(hidden)
    return steps.join(hiddens)


@sequence_gru.gradient("x", "weight", "h_0")
def _(
    grad: Tensor,
    out: Tensor,
    x: Tensor,
    offsets: Tensor,
    weight: Tensor,
    h_0: Tensor | None,
    reverse: bool,
    activations: tuple[str, ...],
    keeps_by_update: bool,
) -> list[Tensor | None]:
    settings = reverse, activations, keeps_by_update
    return _with_absent(
        sequence_gru_grad_op(grad, out, offsets, x, weight, h_0, *settings), x, weight, h_0
    )


@composite(infer=_infer_grads)
def sequence_gru_grad_op(
    grad: Tensor,
    hidden: Tensor,
    offsets: Tensor,
    x: Tensor,
    weight: Tensor,
    h_0: Tensor | None,
    reverse: bool,
    activations: tuple[str, ...],
    keeps_by_update: bool,
) -> list[Tensor]:
    steps, weights = PackedSteps(offsets, x, reverse), gru_weights(weight)
    old = steps.previous(hidden, h_0)
    _, update, reset, candidate = gru_step(x, old, weights, activations, keeps_by_update)
    gate_act, candidate_act = (ACTIVATIONS[name][1] for name in activations)
    by_old = update if keeps_by_update else 1 - update
    by_update = (old - candidate if keeps_by_update else candidate - old) * gate_act(update)
    slopes = (
        by_old,
        by_update,
        (1 - by_old) * candidate_act(candidate),
        old * gate_act(reset),
        reset,
    )

    from_gates, from_candidate = (each.t().contiguous() for each in weights)
    dh, gate_grads, candidate_grads = None, [], []
    for given, by_old, by_update, by_candidate, by_reset, kept in steps.reversed_batches(
        grad, *slopes
    ):
        dh = add_recurrent_grad(given, dh)
        candidate_grads.append(dh * by_candidate)
        d_reset_hidden = matmul(candidate_grads[-1], from_candidate)
        gate_grads.append(concat([dh * by_update, d_reset_hidden * by_reset], 1))
        dh = dh * by_old + d_reset_hidden * kept + matmul(gate_grads[-1], from_gates)

    parts = steps.join(gate_grads[::-1]), steps.join(candidate_grads[::-1])
    packed = [matmul(a, b, True).flatten() for a, b in zip((old, reset * old), parts, strict=True)]
    results = [concat(parts, 1), concat(packed).reshape(weight.shape)]
    return results if h_0 is None or dh is None else [*results, steps.unsort(dh)]


def lstm_unit(gates: Tensor, cell: Tensor, forget_bias: float) -> tuple[Tensor, Tensor]:
    """Return ``h`` and ``c`` from the input, forget, output and candidate gates."""
    input_gate, forget_gate, output_gate, candidate = chunk(gates, 4, 1)
    cell = cell * sigmoid(forget_gate + forget_bias) + sigmoid(input_gate) * tanh(candidate)
    return sigmoid(output_gate) * tanh(cell), cell
