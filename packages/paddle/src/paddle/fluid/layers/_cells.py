"""Recurrent cells, and the layers that run one along dense sequences or decode with it."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from paddle.fluid._adapting import Helper, builds, layer
from paddle.fluid.layers._learned import fc
from sampan import nn
from sampan.core import Tensor, ops, unique_name
from sampan.core.dtypes import DTypeLike
from sampan.nn import BeamSearchDecoder, Decoder
from sampan.nn.functional import sequence_rnn
from sampan.nn.layers.rnn import unroll
from sampan.nn.parameters import ParamAttrLike

__all__ = [
    "BeamSearchDecoder",
    "Decoder",
    "GRUCell",
    "LSTMCell",
    "RNNCell",
    "dynamic_decode",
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
