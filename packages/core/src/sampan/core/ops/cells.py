"""The standard recurrent cells, and a pass of one over dense sequences.

A cell's ``kind`` is "LSTM", "GRU", "RNN_TANH" or "RNN_RELU". Its states are a list: ``h``, and for
an LSTM also ``c``.
"""

from __future__ import annotations

from collections.abc import Sequence

from sampan.core._tensor import Tensor
from sampan.core.dispatch import composite
from sampan.core.dtypes import Kind
from sampan.core.inference import FLOATING, Spec, require_kind, require_same_dtype, shapes_match
from sampan.core.ops.activations import relu, sigmoid, tanh
from sampan.core.ops.joining import chunk, stack, unstack
from sampan.core.ops.logic import where
from sampan.core.ops.matrix import linear, matmul

__all__: list[str] = []

GATES = {"LSTM": 4, "GRU": 3, "RNN_TANH": 1, "RNN_RELU": 1}


def project(kind: str, x: Tensor, weight_ih: Tensor, bias_ih: Tensor, bias_hh: Tensor) -> Tensor:
    """Return the part of the gates that does not depend on the states."""
    # A GRU's reset gate scales part of bias_hh, which so cannot be added here.
    return linear(x, weight_ih.t(), bias_ih if kind == "GRU" else bias_ih + bias_hh)


def step(
    kind: str,
    projected: Tensor,
    states: Sequence[Tensor],
    recurrent: Tensor,
    bias_hh: Tensor,
    weight_ho: Tensor | None = None,
) -> list[Tensor]:
    """Return the next states. ``recurrent`` is ``weight_hh`` transposed."""
    hidden = states[0]
    if kind == "GRU":
        x_reset, x_update, x_candidate = chunk(projected, 3, 1)
        h_reset, h_update, h_candidate = chunk(linear(hidden, recurrent, bias_hh), 3, 1)
        candidate = tanh(x_candidate + sigmoid(x_reset + h_reset) * h_candidate)
        return [candidate + sigmoid(x_update + h_update) * (hidden - candidate)]
    gates = projected + matmul(hidden, recurrent)
    if kind != "LSTM":
        return [tanh(gates) if kind == "RNN_TANH" else relu(gates)]
    admit, keep, candidate, show = chunk(gates, 4, 1)
    memory = sigmoid(keep) * states[1] + sigmoid(admit) * tanh(candidate)
    hidden = sigmoid(show) * tanh(memory)
    return [hidden if weight_ho is None else matmul(hidden, weight_ho), memory]


def _infer_recur(
    x: Spec,
    states: Sequence[Spec],
    weights: Sequence[Spec],
    lengths: Spec | None,
    kind: str,
    reverse: bool,
) -> list[Spec]:
    if kind not in GATES:
        raise ValueError(f"the kind of cell is {kind!r}, but must be one of {list(GATES)}.")
    if x.ndim != 3 or x.shape[0] == 0 or len(weights) < 4 or weights[1].ndim != 2:
        raise ValueError(f"x has shape {x.shape}, but must be [steps > 0, batch, features].")
    require_kind(FLOATING, x=x)
    require_kind([Kind.INTEGER], sequence_length=lengths)
    (steps, batch, features), (rows, width) = x.shape, weights[1].shape
    size = rows // GATES[kind]
    wanted = {
        "h": [batch, width],
        **({"c": [batch, size]} if kind == "LSTM" else {}),
        "weight_ih": [rows, features],
        "weight_hh": [size * GATES[kind], size if len(weights) == 4 else width],
        "bias_ih": [rows],
        "bias_hh": [rows],
        **({"weight_ho": [size, width]} if len(weights) > 4 else {}),
    }
    given = dict(zip(wanted, [*states, *weights], strict=True))
    require_same_dtype(x=x, **given)
    for name, spec in {**given, "sequence_length": lengths}.items():
        if spec is not None and not shapes_match(spec.shape, shape := wanted.get(name, [batch])):
            raise ValueError(f"{name} has shape {spec.shape}, but must have shape {shape}.")
    return [Spec([steps, batch, width], x.dtype), *states]


@composite(infer=_infer_recur, unrolls=True)
def recur(
    x: Tensor,
    states: Sequence[Tensor],
    weights: Sequence[Tensor],
    lengths: Tensor | None,
    kind: str,
    reverse: bool,
) -> list[Tensor]:
    """Return ``h`` at each step of ``x``, ``[steps, batch, features]``, and then the last states.

    ``weights`` are weight_ih, weight_hh, bias_ih, bias_hh and perhaps a projection of ``h``. Steps
    beyond a sequence's length give zeros, and leave its states as they are.
    """
    weight_ih, weight_hh, bias_ih, bias_hh, *weight_ho = weights
    # One large product serves every step's input, and one transposition every step's state.
    outputs = unstack(project(kind, x, weight_ih, bias_ih, bias_hh))
    recurrent = weight_hh.t().contiguous()
    for time in range(len(outputs))[:: -1 if reverse else 1]:
        new = step(kind, outputs[time], states, recurrent, bias_hh, *weight_ho)
        if lengths is None:
            outputs[time], states = new[0], new
        else:
            is_valid = (lengths > time).unsqueeze(1)
            outputs[time] = where(is_valid, new[0], 0.0)
            states = [where(is_valid, *pair) for pair in zip(new, states, strict=True)]
    return [stack(outputs), *states]
