"""The standard recurrent cells, and a pass of one over dense sequences.

A cell's ``kind`` is "LSTM", "GRU", "RNN_TANH" or "RNN_RELU". Its states are a list: ``h``, and for
an LSTM also ``c``.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core.dispatch.op import composite
from sampan.core.dispatch.shape_inference import (
    FLOATING,
    Spec,
    require_kind,
    require_same_dtype,
    shapes_match,
)
from sampan.core.dtypes import Kind
from sampan.core.grad_mode import is_grad_enabled
from sampan.core.loops import scan
from sampan.core.ops.concat_split import chunk, concat, stack, unstack
from sampan.core.ops.creation import arange
from sampan.core.ops.logic import where
from sampan.core.ops.matmul import linear, matmul
from sampan.core.ops.nn.activation import relu, sigmoid
from sampan.core.ops.sizes import size_of
from sampan.core.ops.unary import tanh
from sampan.core.tensor import Tensor

__all__: list[str] = []

GATES = {"LSTM": 4, "GRU": 3, "RNN_TANH": 1, "RNN_RELU": 1}


# How many vectors of a state's size `_cell_forward` saves.
_SAVED = {"LSTM": 7, "GRU": 5, "RNN_TANH": 2, "RNN_RELU": 2}


def _cell_forward(
    kind: str, from_input: Tensor, from_hidden: Tensor, states: Sequence[Tensor]
) -> tuple[list[Tensor], list[Tensor]]:
    """Return the next states from the two products, and what `_cell_backward` needs."""
    if kind == "GRU":
        x_reset, x_update, x_candidate = chunk(from_input, 3, -1)
        h_reset, h_update, h_candidate = chunk(from_hidden, 3, -1)
        reset, update = sigmoid(x_reset + h_reset), sigmoid(x_update + h_update)
        candidate = tanh(x_candidate + reset * h_candidate)
        hidden = candidate + update * (states[0] - candidate)
        return [hidden], [*states, reset, update, candidate, h_candidate]
    sums = from_input + from_hidden
    if kind != "LSTM":
        hidden = tanh(sums) if kind == "RNN_TANH" else relu(sums)
        return [hidden], [*states, hidden]
    parts = chunk(sums, 4, -1)
    gates = [sigmoid(parts[0]), sigmoid(parts[1]), tanh(parts[2]), sigmoid(parts[3])]
    input_gate, forget_gate, candidate, output_gate = gates
    cell = forget_gate * states[1] + input_gate * candidate
    tanh_cell = tanh(cell)
    return [output_gate * tanh_cell, cell], [*states, *gates, tanh_cell]


def _cell_backward(
    kind: str, grads: Sequence[Tensor], saved: Sequence[Tensor]
) -> tuple[Tensor, Tensor, list[Any]]:
    """Return the gradients of the two products, and what reaches the old states by other paths."""
    grad = grads[0]
    if kind == "GRU":
        old, reset, update, candidate, h_candidate = saved
        d_candidate = grad * (1 - update) * (1 - candidate * candidate)
        d_gates = [
            d_candidate * h_candidate * reset * (1 - reset),
            grad * (old - candidate) * update * (1 - update),
        ]
        both = concat([*d_gates, d_candidate], 1), concat([*d_gates, d_candidate * reset], 1)
        return *both, [grad * update]
    if kind != "LSTM":
        hidden = saved[1]
        sums = grad * (1 - hidden * hidden) if kind == "RNN_TANH" else where(hidden > 0, grad, 0.0)
        return sums, sums, [0.0]
    _, old, input_gate, forget_gate, candidate, output_gate, tanh_cell = saved
    cell = grads[1] + grad * output_gate * (1 - tanh_cell * tanh_cell)
    d_gates = [
        cell * candidate * input_gate * (1 - input_gate),
        cell * old * forget_gate * (1 - forget_gate),
        cell * input_gate * (1 - candidate * candidate),
        grad * tanh_cell * output_gate * (1 - output_gate),
    ]
    sums = concat(d_gates, 1)
    return sums, sums, [0.0, cell * forget_gate]


def step(kind: str, x: Tensor, states: Sequence[Tensor], weights: Sequence[Tensor]) -> list[Tensor]:
    """Return the next states. ``x`` may have more leading axes than they do.

    ``weights`` are weight_ih, weight_hh, bias_ih, bias_hh and perhaps a projection of ``h``.
    """
    weight_ih, weight_hh, bias_ih, bias_hh, *weight_ho = weights
    products = linear(x, weight_ih.t(), bias_ih), linear(states[0], weight_hh.t(), bias_hh)
    hidden, *cell = _cell_forward(kind, *products, states)[0]
    return [matmul(hidden, *weight_ho) if weight_ho else hidden, *cell]


def valid_steps(x: Tensor, lengths: Tensor) -> Tensor:
    """Return ``[steps, batch]``, which is false where ``x`` is padding."""
    return arange(size_of(x, 0)).unsqueeze(1) < lengths.astype("int64")


def infer_rnn(
    x: Spec,
    weights: Sequence[Spec],
    lengths: Spec | None,
    states: Sequence[Spec],
    kind: str,
    reverse: bool,
    saves: bool,
) -> list[Spec]:
    """Validate a call of `rnn_op`, and return its results' specs."""
    if kind not in GATES:
        raise ValueError(f"the kind of cell is {kind!r}, but must be one of {list(GATES)}.")
    if x.ndim != 3 or x.shape[0] == 0 or len(weights) != 4 or weights[1].ndim != 2:
        raise ValueError(f"x has shape {x.shape}, but must be [steps > 0, batch, features].")
    require_kind(FLOATING, x=x)
    require_kind([Kind.INTEGER], sequence_length=lengths)
    (steps, batch, features), size = x.shape, weights[1].shape[1]
    rows = size * GATES[kind]
    wanted = {
        "h": [batch, size],
        **({"c": [batch, size]} if kind == "LSTM" else {}),
        "weight_ih": [rows, features],
        "weight_hh": [rows, size],
        "bias_ih": [rows],
        "bias_hh": [rows],
    }
    given = dict(zip(wanted, [*states, *weights], strict=True))
    require_same_dtype(x=x, **given)
    for name, spec in {**given, "sequence_length": lengths}.items():
        if spec is not None and not shapes_match(spec.shape, shape := wanted.get(name, [batch])):
            raise ValueError(f"{name} has shape {spec.shape}, but must have shape {shape}.")
    saved = Spec([steps if saves else 1, batch, _SAVED[kind] * size], x.dtype)
    return [Spec([steps, batch, size], x.dtype), *states, saved]


@composite(infer=infer_rnn, auxiliary=1, unrolls=True)
def rnn_op(
    x: Tensor,
    weights: Sequence[Tensor],
    lengths: Tensor | None,
    states: Sequence[Tensor],
    kind: str,
    reverse: bool,
    saves: bool,
) -> list[Tensor]:
    """Like `run_rnn`. The last output has every step's gates if it ``saves``, or the last's."""
    weight_ih, weight_hh, bias_ih, bias_hh = weights
    # One large product serves every step's input, and one transposition every step's state.
    outputs, recurrent = unstack(linear(x, weight_ih.t(), bias_ih)), weight_hh.t().contiguous()
    order, saved = -1 if reverse else 1, list[list[Tensor]]()
    for time in range(len(outputs))[::order]:
        new, gates = _cell_forward(
            kind, outputs[time], linear(states[0], recurrent, bias_hh), states
        )
        saved[len(saved) * saves :] = [gates]
        if lengths is None:
            outputs[time], states = new[0], new
        else:
            is_valid = (lengths > time).unsqueeze(1)
            outputs[time] = where(is_valid, new[0], 0.0)
            states = [where(is_valid, *pair) for pair in zip(new, states, strict=True)]
    columns = [stack(column) for column in zip(*saved[::order], strict=True)]
    return [stack(outputs), *states, concat(columns, 2)]


@rnn_op.gradient("x", "weights", "states", survives_edits=True)
def _(
    grad: list[Tensor],
    x: Tensor,
    weights: Sequence[Tensor],
    lengths: Tensor | None,
    states: Sequence[Tensor],
    auxiliary: Tensor,
    kind: str,
    reverse: bool,
) -> list[Any]:
    found = rnn_grad_op(x, weights, lengths, states, auxiliary, grad, kind, reverse)
    return input_gradients(x, weights, found)


def input_gradients(x: Tensor, weights: Sequence[Tensor], found: Sequence[Tensor]) -> list[Any]:
    """Return the gradients of ``x``, the weights and the states, from those of `rnn_grad_op`."""
    gates, weight_hh, bias_hh, *initial_grads = found
    rows = gates.flatten(0, 1)
    weight_ih = matmul(rows, x.flatten(0, 1), transpose_x=True)
    return [matmul(gates, weights[0]), [weight_ih, weight_hh, rows.sum(0), bias_hh], initial_grads]


def infer_rnn_grad(
    x: Spec,
    weights: Sequence[Spec],
    lengths: Spec | None,
    states: Sequence[Spec],
    saved: Spec,
    grads: Sequence[Spec],
    kind: str,
    reverse: bool,
) -> list[Spec]:
    """Validate a call of `rnn_grad_op`, and return its results' specs."""
    given = [each.shape for each in (*grads, saved)]
    wanted = [each.shape for each in infer_rnn(x, weights, lengths, states, kind, reverse, True)]
    if len(given) != len(wanted) or not all(map(shapes_match, given, wanted)):
        raise ValueError(
            f"the gradients and the saved gates have the shapes {given}, but must have {wanted}."
        )
    require_kind(FLOATING, saved=saved, **{f"grads[{at}]": each for at, each in enumerate(grads)})
    return [Spec([*x.shape[:2], weights[1].shape[0]], x.dtype), weights[1], weights[3], *states]


@composite(infer=infer_rnn_grad, constants=["saved"], unrolls=True)
def rnn_grad_op(
    x: Tensor,
    weights: Sequence[Tensor],
    lengths: Tensor | None,
    states: Sequence[Tensor],
    saved: Tensor,
    grads: Sequence[Tensor],
    kind: str,
    reverse: bool,
) -> list[Tensor]:
    """Return the gradients of the input's product, of weight_hh, of bias_hh and of the states."""
    if is_grad_enabled():  # A higher order needs the gates with their history.
        saved = rnn_op.body(x, weights, lengths, states, kind, reverse, True)[-1]
    columns = chunk(saved, _SAVED[kind], 2)
    steps = list(zip(unstack(grads[0]), *map(unstack, columns), strict=True))
    later, order, products = grads[1:], 1 if reverse else -1, []
    for time in range(len(steps))[::order]:
        output, *gates = steps[time]
        from_input, from_hidden, earlier = _cell_backward(
            kind, [later[0] + output, *later[1:]], gates
        )
        earlier[0] = matmul(from_hidden, weights[1]) + earlier[0]
        if lengths is not None:
            is_valid = (lengths > time).unsqueeze(1)
            from_input, from_hidden = (where(is_valid, x, 0.0) for x in (from_input, from_hidden))
            earlier = [where(is_valid, *pair) for pair in zip(earlier, later, strict=True)]
        later = earlier
        products.append((from_input, from_hidden))
    of_input, of_hidden = map(stack, zip(*products[::order], strict=True))
    rows = of_hidden.flatten(0, 1)
    return [of_input, matmul(rows, columns[0].flatten(0, 1), transpose_x=True), rows.sum(0), *later]


def run_rnn(
    x: Tensor,
    states: Sequence[Tensor],
    weights: Sequence[Tensor],
    lengths: Tensor | None,
    kind: str,
    reverse: bool,
) -> list[Tensor]:
    """Return ``h`` at each step of ``x``, ``[steps, batch, features]``, and then the last states.

    ``weights`` are those of `step`. Steps beyond a sequence's length give zeros, and leave its
    states as they are.
    """
    if len(weights) <= 4:
        return rnn_op(x, weights, lengths, states, kind, reverse, is_grad_enabled())[:-1]

    def projected(item: list[Tensor], old: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        new = step(kind, item[0], old, weights)
        if lengths is None:
            return new[0], new
        kept = [where(item[1], *pair) for pair in zip(new, old, strict=True)]
        return where(item[1], new[0], 0.0), kept

    masks = [] if lengths is None else [valid_steps(x, lengths).unsqueeze(2)]
    outputs, last = scan(projected, [x, *masks], list(states), reverse)
    return [outputs, *last]
