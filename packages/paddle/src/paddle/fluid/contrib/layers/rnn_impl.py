"""Stacks of GRU and LSTM cells."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from paddle import _lazy
from paddle.fluid import layers
from paddle.fluid._adapting import builds
from paddle.fluid.dygraph.layers import Layer
from paddle.fluid.layers._cells import Activation, GRUCell, LSTMCell, RNNCell, suffixed
from sampan.core import Tensor, ops
from sampan.core.dtypes import DTypeLike
from sampan.nn.parameters import ParamAttrLike

__all__ = ["BasicGRUUnit", "BasicLSTMUnit", "basic_gru", "basic_lstm"]


class _Unit(Layer):
    """Owns the parameters that a cell makes in its first step."""

    def __init__(self, cell: GRUCell | LSTMCell) -> None:
        super().__init__()
        self._cell, self._full_name = cell, cell._helper.name

    def _step(self, input: Tensor, states: Any) -> Any:
        _, states = self._cell(input, states)
        for gates, pair in self._cell._made.items():
            stem = {1: "_candidate", 2: "_gate", 4: ""}[gates]
            for name, parameter in zip((f"{stem}_weight", f"{stem}_bias"), pair, strict=True):
                setattr(self, name, parameter)
        return states


class BasicGRUUnit(_Unit):
    """A `GRUCell` as a layer."""

    def __init__(
        self,
        name_scope: str,
        hidden_size: int,
        param_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        gate_activation: Activation | None = None,
        activation: Activation | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        settings = param_attr, bias_attr, gate_activation, activation
        super().__init__(GRUCell(hidden_size, *settings, dtype, name_scope))

    def forward(self, input: Tensor, pre_hidden: Tensor) -> Any:
        """Return the new state."""
        return self._step(input, pre_hidden)


class BasicLSTMUnit(_Unit):
    """An `LSTMCell` as a layer."""

    def __init__(
        self,
        name_scope: str,
        hidden_size: int,
        param_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        gate_activation: Activation | None = None,
        activation: Activation | None = None,
        forget_bias: float = 1.0,
        dtype: DTypeLike = "float32",
    ) -> None:
        settings = param_attr, bias_attr, gate_activation, activation
        super().__init__(LSTMCell(hidden_size, *settings, forget_bias, dtype, name_scope))

    def forward(self, input: Tensor, pre_hidden: Tensor, pre_cell: Tensor) -> tuple[Any, ...]:
        """Return the new ``h`` and ``c``."""
        return tuple(self._step(input, [pre_hidden, pre_cell]))


def _stacks(
    make_cell: Callable[[ParamAttrLike, ParamAttrLike, str], RNNCell],
    input: Tensor,
    first_states: Sequence[Tensor | None],
    sizes: tuple[int, int],
    sequence_length: Tensor | None,
    dropout_prob: float,
    bidirectional: bool,
    batch_first: bool,
    attrs: tuple[ParamAttrLike, ParamAttrLike],
    name: str,
) -> tuple[Tensor, ...]:
    """Run a whole stack in each direction. Return the outputs and each kind of last state."""
    (depth, width), directions = sizes, 1 + bidirectional
    given = [x if x is None else x.reshape([depth, directions, -1, width]) for x in first_states]
    outputs, last = [], {}
    for is_reverse in range(directions):
        x, tag, stem = input, ("fw", "bw")[is_reverse], f"{name}{'_reverse' * is_reverse}_layers"
        for at in range(depth):
            weight, bias = (
                suffixed(attrs[0], f"_{tag}_w_{at}"),
                suffixed(attrs[1], f"_{tag}_b_{at}"),
            )
            cell = make_cell(weight, bias, f"{stem}_{at}")
            zeros = layers.fill_constant_batch_size_like(
                x, [-1, width], x.dtype, 0, int(not batch_first)
            )
            states = [zeros if each is None else each[at, is_reverse] for each in given]
            masked = _Holding(cell, len(states))
            x, last[at, is_reverse] = layers.rnn(
                masked,
                [x, _mask(x, sequence_length, batch_first)],
                states,
                time_major=not batch_first,
                is_reverse=bool(is_reverse),
            )
            if dropout_prob:
                x = layers.dropout(x, dropout_prob, dropout_implementation="upscale_in_train")
        outputs.append(x)
    kinds = zip(*(last[key] for key in sorted(last)), strict=True)
    return ops.concat(outputs, 2), *map(ops.stack, kinds)


def _mask(x: Tensor, lengths: Tensor | None, batch_first: bool) -> Tensor:
    """Return for each step of each sequence whether it is within its length."""
    ones = ops.ones_like(x[:, :, :1], "int64")
    if lengths is None:
        return ones > 0
    return ones.cumsum(int(batch_first)) <= lengths.reshape([-1, 1, 1] if batch_first else [-1, 1])


class _Holding(RNNCell):
    """Repeats a cell's last state, as its output too, where a sequence is padded."""

    def __init__(self, cell: RNNCell, count: int) -> None:
        self._cell, self._is_single = cell, count == 1

    def call(self, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, Any]:
        _, new = self._cell(inputs[0], states[0] if self._is_single else states)
        pairs = zip([new] if self._is_single else new, states, strict=True)
        kept = [ops.where(inputs[1], after, before) for after, before in pairs]
        return kept[0], kept


@builds
def basic_gru(
    input: Tensor,
    init_hidden: Tensor | None,
    hidden_size: int,
    num_layers: int = 1,
    sequence_length: Tensor | None = None,
    dropout_prob: float = 0.0,
    bidirectional: bool = False,
    batch_first: bool = True,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    gate_activation: Activation | None = None,
    activation: Activation | None = None,
    dtype: DTypeLike = "float32",
    name: str = "basic_gru",
) -> tuple[Tensor, ...]:
    """Return the outputs of a stack of GRUs, and its last states."""

    def cell(weight: ParamAttrLike, bias: ParamAttrLike, stem: str) -> RNNCell:
        return GRUCell(hidden_size, weight, bias, gate_activation, activation, dtype, stem)

    settings = sequence_length, dropout_prob, bidirectional, batch_first, (param_attr, bias_attr)
    return _stacks(cell, input, [init_hidden], (num_layers, hidden_size), *settings, name)


@builds
def basic_lstm(
    input: Tensor,
    init_hidden: Tensor | None,
    init_cell: Tensor | None,
    hidden_size: int,
    num_layers: int = 1,
    sequence_length: Tensor | None = None,
    dropout_prob: float = 0.0,
    bidirectional: bool = False,
    batch_first: bool = True,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    gate_activation: Activation | None = None,
    activation: Activation | None = None,
    forget_bias: float = 1.0,
    dtype: DTypeLike = "float32",
    name: str = "basic_lstm",
) -> tuple[Tensor, ...]:
    """Return the outputs of a stack of LSTMs, and its last ``h`` and ``c``."""

    def cell(weight: ParamAttrLike, bias: ParamAttrLike, stem: str) -> RNNCell:
        activations = gate_activation, activation
        return LSTMCell(hidden_size, weight, bias, *activations, forget_bias, dtype, stem)

    settings = sequence_length, dropout_prob, bidirectional, batch_first, (param_attr, bias_attr)
    return _stacks(
        cell, input, [init_hidden, init_cell], (num_layers, hidden_size), *settings, name
    )


__getattr__, __dir__ = _lazy.attach(__name__)
