"""Recurrent cells, and the layers that run one along dense sequences or decode with it."""

from __future__ import annotations

import copy
import math
import warnings
from collections.abc import Callable
from typing import Any

from paddle.fluid._adapting import Helper, builds, layer, operator
from paddle.fluid.layers._learned import fc
from paddle.fluid.layers._random import dropout
from sampan import nn
from sampan.core import Tensor, ops, unique_name
from sampan.core.arguments import require_choice, require_rank
from sampan.core.dtypes import DTypeLike
from sampan.nn import BeamSearchDecoder, Decoder
from sampan.nn.functional import sequence_rnn
from sampan.nn.functional.rnn import run_rnn
from sampan.nn.initializer import Initializer
from sampan.nn.layers.rnn import unroll
from sampan.nn.parameters import ParamAttrLike

__all__ = [
    "BeamSearchDecoder",
    "Decoder",
    "GRUCell",
    "LSTMCell",
    "RNNCell",
    "dynamic_decode",
    "gru_unit",
    "lstm",
    "lstm_unit",
    "rnn",
]

Activation = Callable[[Tensor], Tensor]

dynamic_decode = builds(nn.dynamic_decode)


class RNNCell:
    """The base of cells, whose ``call(inputs, states)`` returns an output and new states."""

    state_dtype: DTypeLike = "float32"
    get_initial_states = nn.RNNCellBase.get_initial_states

    @property
    def state_shape(self) -> Any:
        """The shape of a state without its batch axis, or a nest of such shapes."""
        raise NotImplementedError(f"{type(self).__name__} does not define state_shape.")

    def call(self, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, Any]:
        """Compute one step."""
        raise NotImplementedError(f"{type(self).__name__} does not define call.")

    def __call__(self, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, Any]:
        """Compute one step."""
        return self.call(inputs, states, **kwargs)


def suffixed(attr: ParamAttrLike, suffix: str) -> ParamAttrLike:
    """Return ``attr`` with a longer name if it has one, as one serves several parameters."""
    if isinstance(attr, str):
        return attr + suffix
    if isinstance(attr, nn.ParamAttr) and attr.name is not None:
        attr = copy.copy(attr)
        attr.name = f"{attr.name}{suffix}"
    return attr


class _GatedCell(RNNCell):
    """A cell whose weights take the input and the state side by side, and are made on first use."""

    def __init__(
        self,
        stem: str,
        hidden_size: int,
        attrs: tuple[ParamAttrLike, ParamAttrLike],
        activations: tuple[Activation | None, Activation | None],
        dtype: DTypeLike,
    ) -> None:
        self.hidden_size, self.state_dtype, self._attrs = hidden_size, dtype, attrs
        self._gate, self._activation = activations[0] or ops.sigmoid, activations[1] or ops.tanh
        self._helper = Helper(stem, unique_name.generate(stem), dtype)
        self._made: dict[int, tuple[Tensor, Tensor | None]] = {}

    def _affine(self, gates: int, inputs: Tensor, state: Tensor, suffix: str = "") -> Tensor:
        joined, width = ops.concat([inputs, state], 1), gates * self.hidden_size
        if gates not in self._made:
            attrs = [suffixed(attr, suffix) for attr in self._attrs]
            weight = self._helper.required_weight([joined.shape[1], width], attrs[0])
            self._made[gates] = weight, self._helper.bias([width], attrs[1])
        return nn.functional.linear(joined, *self._made[gates])


class GRUCell(_GatedCell):
    """A gated recurrent unit, whose reset gate applies before the product with the state."""

    def __init__(
        self,
        hidden_size: int,
        param_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        gate_activation: Activation | None = None,
        activation: Activation | None = None,
        dtype: DTypeLike = "float32",
        name: str = "GRUCell",
    ) -> None:
        attrs, activations = (param_attr, bias_attr), (gate_activation, activation)
        super().__init__(f"{name}/BasicGRUUnit", hidden_size, attrs, activations, dtype)

    @property
    def state_shape(self) -> Any:
        """The shape of the state without its batch axis."""
        return [self.hidden_size]

    def call(self, inputs: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        """Return the new state twice."""
        reset, update = ops.chunk(self._gate(self._affine(2, inputs, states, "_gate")), 2, 1)
        candidate = self._activation(self._affine(1, inputs, reset * states, "_candidate"))
        hidden = candidate + update * (states - candidate)
        return hidden, hidden


class LSTMCell(_GatedCell):
    """Long short-term memory, with the states ``[h, c]``."""

    def __init__(
        self,
        hidden_size: int,
        param_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        gate_activation: Activation | None = None,
        activation: Activation | None = None,
        forget_bias: float = 1.0,
        dtype: DTypeLike = "float32",
        name: str = "LSTMCell",
    ) -> None:
        attrs, activations = (param_attr, bias_attr), (gate_activation, activation)
        super().__init__(f"{name}/BasicLSTMUnit", hidden_size, attrs, activations, dtype)
        self._forget_bias = forget_bias

    @property
    def state_shape(self) -> Any:
        """The shapes of ``h`` and ``c`` without their batch axis."""
        return [[self.hidden_size], [self.hidden_size]]

    def call(self, inputs: Tensor, states: Any) -> tuple[Tensor, Any]:  # type: ignore[override]
        """Return ``h``, and the new states."""
        admit, candidate, keep, show = ops.chunk(self._affine(4, inputs, states[0]), 4, 1)
        kept = states[1] * self._gate(keep + self._forget_bias)
        memory = kept + self._gate(admit) * self._activation(candidate)
        hidden = self._activation(memory) * self._gate(show)
        return hidden, [hidden, memory]


@layer("recurrent")
def rnn(
    cell: RNNCell,
    inputs: Any,
    initial_states: Any = None,
    sequence_length: Tensor | None = None,
    time_major: bool = False,
    is_reverse: bool = False,
    **kwargs: Any,
) -> tuple[Any, Any]:
    """Return the cell's outputs at every step of ``inputs``, and its last states."""
    return unroll(cell, inputs, initial_states, sequence_length, time_major, is_reverse, kwargs)


@builds
def lstm_unit(
    x_t: Tensor,
    hidden_t_prev: Tensor,
    cell_t_prev: Tensor,
    forget_bias: float = 0.0,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Return ``h`` and ``c`` after one step of an LSTM that has weights of its own."""
    joined = ops.concat([x_t, hidden_t_prev], 1)
    gates = fc(joined, 4 * cell_t_prev.shape[1], 1, param_attr, bias_attr)
    return sequence_rnn.lstm_unit(gates, cell_t_prev, forget_bias)


def apply_gru_unit(
    input: Tensor,
    hidden: Tensor,
    parameters: tuple[Tensor, Tensor | None],
    activations: tuple[str, str],
    origin_mode: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """Compute `gru_unit` with a given weight and bias. The gates' activation comes first."""
    for each in activations:
        require_choice("gru_unit", "an activation", each, tuple(sequence_rnn.ACTIVATIONS))
    (weight, bias), step = parameters, sequence_rnn.gru_step
    with operator("gru_unit"):
        x = input if bias is None else input + bias
        new, *gates = step(x, hidden, sequence_rnn.gru_weights(weight), activations, origin_mode)
        return new, gates[1] * hidden, ops.concat(gates, 1)


@builds
def gru_unit(
    input: Tensor,
    hidden: Tensor,
    size: int,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    activation: str = "tanh",
    gate_activation: str = "sigmoid",
    origin_mode: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """Take a step of a GRU with ``size // 3`` units, whose input is already projected.

    Return the new state, the old one after the reset gate, and the three gates.
    """
    if (gate_activation, activation) != (usual := ("sigmoid", "tanh")):
        require_choice("gru_unit", "activation", activation, tuple(sequence_rnn.ACTIVATIONS))
        warnings.warn(
            "gru_unit: as in Paddle 1.8, whose models were trained so, gate_activation and "
            "activation are always sigmoid and tanh. dygraph.GRUUnit takes others.",
            stacklevel=3,
        )
    helper, units = Helper("gru_unit", None, input.dtype), size // 3
    weight = helper.required_weight([units, 3 * units], param_attr)
    parameters = weight, helper.bias([1, 3 * units], bias_attr)
    return apply_gru_unit(input, hidden, parameters, usual, origin_mode)


@builds
def lstm(
    input: Tensor,
    init_h: Tensor,
    init_c: Tensor,
    max_len: int,
    hidden_size: int,
    num_layers: int,
    dropout_prob: float = 0.0,
    is_bidirec: bool = False,
    is_test: bool = False,
    name: str | None = None,
    default_initializer: Initializer | None = None,
    seed: int = -1,
) -> tuple[Tensor, Tensor, Tensor]:
    """Run stacked LSTMs over ``[steps, batch, features]``. Return the outputs, last h and last c.

    One parameter holds all the matrices and then all the biases, as cuDNN lays them out.
    ``max_len`` is a hint.
    """
    require_rank("lstm", input, [3])
    helper, directions, gates = (
        Helper("cudnn_lstm", name, input.dtype),
        1 + is_bidirec,
        4 * hidden_size,
    )
    widths = [*helper.sizes(input, 2), *[directions * hidden_size] * (num_layers - 1)]
    matrices = [[gates, n] for width in widths for n in [width, hidden_size] * directions]
    shapes = [*matrices, *[[gates]] * len(matrices)]
    sizes = list(map(math.prod, shapes))
    flat = helper.required_weight([sum(sizes)], None, default_initializer)
    with operator("cudnn_lstm"):
        parts = [x.reshape(shape) for x, shape in zip(ops.split(flat, sizes), shapes, strict=True)]
        x, last = input, []
        for depth in range(num_layers):
            if depth and dropout_prob:
                own_seed = seed + depth if seed >= 0 else None
                x = dropout(x, dropout_prob, is_test, own_seed, None, "upscale_in_train")
            outputs = []
            for at in range(depth * directions, (depth + 1) * directions):
                weights = [*parts[2 * at :][:2], *parts[len(matrices) + 2 * at :][:2]]
                first, is_reverse = [init_h[at], init_c[at]], at % directions == 1
                output, *states = run_rnn(x, first, weights, None, "LSTM", is_reverse)
                outputs.append(output)
                last.append(states)
            x = ops.concat(outputs, 2)
        hidden, cell = map(ops.stack, zip(*last, strict=True))
    return x, hidden, cell
