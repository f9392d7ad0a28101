"""Recurrent cells: one time step of an RNN, an LSTM or a GRU."""

from __future__ import annotations

import math
from typing import Any

from sampan.core import Parameter, Tensor, ops
from sampan.core.dispatch.shape_inference import UNKNOWN, shapes_match
from sampan.core.dtypes import DTypeLike
from sampan.core.ops.nn.dropout import ones_along
from sampan.core.pytree import tree_leaves
from sampan.nn.functional import rnn
from sampan.nn.initializer import Constant, Uniform
from sampan.nn.layer import Layer
from sampan.nn.parameters import ParamAttr, ParamAttrLike

__all__ = ["GRUCell", "LSTMCell", "RNNCellBase", "SimpleRNNCell"]


def as_states(states: list[Tensor]) -> Any:
    """Return a cell's states as users get them: a tensor, or a pair."""
    return states[0] if len(states) == 1 else tuple(states)


class RNNCellBase(Layer):
    """The base of cells, whose ``forward(inputs, states)`` returns an output and new states."""

    @property
    def state_shape(self) -> Any:
        """The shape of a state without its batch axis, or a nest of such shapes."""
        raise NotImplementedError(f"{type(self).__name__} does not define state_shape.")

    @property
    def state_dtype(self) -> DTypeLike:
        """The dtype of the states."""
        return self._dtype

    def get_initial_states(
        self,
        batch_ref: Any,
        shape: Any = None,
        dtype: DTypeLike | None = None,
        init_value: float = 0.0,
        batch_dim_idx: int = 0,
    ) -> Any:
        """Return states of ``init_value``, for the batch along ``batch_dim_idx`` of ``batch_ref``.

        ``shape`` and ``dtype`` default to `state_shape` and `state_dtype`.
        """
        while isinstance(batch_ref, (list, tuple)):
            batch_ref = batch_ref[0]
        batch = ops.flatten(ones_along(batch_ref, (batch_dim_idx % batch_ref.ndim,)))
        batch = batch.astype(self.state_dtype if dtype is None else dtype)

        def fill(shape: Any) -> Any:
            if shape and isinstance(shape[0], (list, tuple)):
                return type(shape)(map(fill, shape))
            sizes = shape[1:] if shape and shape[0] == UNKNOWN else shape
            column = ops.unsqueeze(batch, [1] * len(sizes))
            return column * ops.full(sizes, init_value, batch.dtype)

        return fill(self.state_shape if shape is None else shape)


class BuiltInCell(RNNCellBase):
    """A cell whose input enters by one product, which can be taken for all steps at once."""

    def __init__(
        self,
        kind: str,
        input_size: int,
        hidden_size: int,
        output_size: int,
        *attrs: ParamAttrLike,
    ) -> None:
        super().__init__()
        if hidden_size <= 0:
            raise ValueError(
                f"{type(self).__name__}: hidden_size is {hidden_size}, but must be greater than 0."
            )
        self.input_size, self.hidden_size = input_size, hidden_size
        self._kind, rows = kind, rnn.GATES[kind] * hidden_size
        self.weight_ih = self._create([rows, input_size], attrs[0])
        self.weight_hh = self._create([rows, output_size], attrs[1])
        self.bias_ih = self._create([rows], attrs[2])
        self.bias_hh = self._create([rows], attrs[3])

    def _create(self, shape: list[int], attr: ParamAttrLike) -> Parameter:
        is_bias, limit = len(shape) == 1, 1 / math.sqrt(self.hidden_size)
        if attr is False:
            # Paddle keeps a frozen stand-in, which its checkpoints hold.
            attr = ParamAttr(initializer=Constant(0 if is_bias else 1), trainable=False)
        return self.create_parameter(shape, attr, None, is_bias, Uniform(-limit, limit))

    @property
    def state_shape(self) -> Any:
        """The shape of the state without its batch axis."""
        return (self.hidden_size,)

    def _require(self, name: str, x: Any, shape: list[int]) -> None:
        if not isinstance(x, Tensor):
            raise TypeError(
                f"{type(self).__name__}: {name} must be a Tensor, not {type(x).__name__}."
            )
        if not shapes_match(x._shape, shape):
            wanted = ", ".join("any" if size == UNKNOWN else str(size) for size in shape)
            raise ValueError(
                f"{type(self).__name__}: {name} has shape {x.shape}, but must be [{wanted}]."
            )

    def _check_states(self, states: Any, batch: int) -> None:
        self._require("states", states, [batch, self.hidden_size])

    def _weights(self) -> list[Tensor]:
        """Return the weights as `run_rnn` takes them."""
        return [self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh]

    def forward(self, inputs: Tensor, states: Any = None) -> tuple[Tensor, Any]:
        """Return the output and the new states for ``inputs``, ``[batch, input_size]``.

        The states default to zeros.
        """
        self._require("inputs", inputs, [UNKNOWN, self.input_size])
        states = self.get_initial_states(inputs) if states is None else states
        self._check_states(states, inputs._shape[0])
        new = rnn.step(self._kind, inputs, tree_leaves(states), self._weights())
        return new[0], as_states(new)

    def extra_repr(self) -> str:
        """Return the sizes."""
        return f"{self.input_size}, {self.hidden_size}"


class SimpleRNNCell(BuiltInCell):
    """Elman's cell: ``h = activation(W_ih x + b_ih + W_hh h + b_hh)``, with tanh or relu."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        activation: str = "tanh",
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        if activation not in ("tanh", "relu"):
            raise ValueError(
                f"SimpleRNNCell: activation is {activation!r}, but must be 'tanh' or 'relu'."
            )
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(f"RNN_{activation.upper()}", input_size, hidden_size, hidden_size, *attrs)
        self.activation = activation

    def extra_repr(self) -> str:
        """Return the sizes, and the activation unless it is tanh."""
        activation = "" if self.activation == "tanh" else f", activation={self.activation}"
        return super().extra_repr() + activation


class LSTMCell(BuiltInCell):
    """Long short-term memory (Hochreiter and Schmidhuber, 1997), with the states ``(h, c)``.

    The weights' rows hold the input gate, the forget gate, the candidate and the output gate.
    A ``proj_size`` above 0 projects ``h`` to that width.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        if proj_size and not 0 < proj_size < hidden_size:
            raise ValueError(
                f"LSTMCell: proj_size is {proj_size}, but must be at least 0 and smaller than "
                f"hidden_size ({hidden_size})."
            )
        super().__init__("LSTM", input_size, hidden_size, proj_size or hidden_size, *attrs)
        self.proj_size = proj_size
        if proj_size:
            self.weight_ho = self._create([hidden_size, proj_size], weight_hh_attr)

    @property
    def state_shape(self) -> Any:
        """The shapes of ``h`` and ``c`` without their batch axis."""
        return (self.proj_size or self.hidden_size,), (self.hidden_size,)

    def _check_states(self, states: Any, batch: int) -> None:
        if not isinstance(states, (list, tuple)) or len(states) != 2:
            raise ValueError(f"LSTMCell: states must be a pair (h, c), but is {states!r:.200}.")
        for name, state, shape in zip("hc", states, self.state_shape, strict=True):
            self._require(f"the state {name}", state, [batch, *shape])

    def _weights(self) -> list[Tensor]:
        return [*super()._weights(), *([self.weight_ho] if self.proj_size else [])]


class GRUCell(BuiltInCell):
    """The gated recurrent unit (Cho et al., 2014).

    The weights' rows hold the reset gate, the update gate and the candidate. The reset gate
    applies after the product with ``weight_hh``.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__("GRU", input_size, hidden_size, hidden_size, *attrs)
