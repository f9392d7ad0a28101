"""Recurrent networks of several layers, in one direction or both."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.nests import map_nests
from sampan.nn._parameters import ParamAttrLike
from sampan.nn.functional.dropout import dropout
from sampan.nn.layers.cells import BuiltInCell, GRUCell, LSTMCell, SimpleRNNCell
from sampan.nn.layers.containers import LayerList
from sampan.nn.layers.unrolling import RNN, BiRNN

__all__ = ["GRU", "LSTM", "SimpleRNN"]

_DIRECTIONS = {"forward": 1, "bidirect": 2, "bidirectional": 2}


class _Recurrent(LayerList):
    """A list with an RNN or a BiRNN for each layer, whose cells ``make_cell(width)`` makes."""

    def __init__(
        self,
        make_cell: Callable[[int], BuiltInCell],
        input_size: int,
        hidden_size: int,
        num_layers: int,
        direction: str,
        time_major: bool,
        dropout: float,
    ) -> None:
        super().__init__()
        for name, value, is_valid, rule in [
            ("direction", direction, direction in _DIRECTIONS, "'forward' or 'bidirectional'"),
            ("num_layers", num_layers, num_layers > 0, "at least 1"),
            ("dropout", dropout, 0 <= dropout <= 1, "between 0 and 1"),
        ]:
            if not is_valid:
                raise ValueError(f"{type(self).__name__}: {name} is {value!r}, but must be {rule}.")
        self.input_size, self.hidden_size, self.num_layers = input_size, hidden_size, num_layers
        self.num_directions = _DIRECTIONS[direction]
        self.time_major, self.dropout = time_major, dropout
        width = input_size
        for depth in range(num_layers):
            cells = [make_cell(width) for _ in range(self.num_directions)]
            if len(cells) == 1:
                self.append(RNN(cells[0], time_major=time_major))
            else:
                self.append(BiRNN(cells[0], cells[1], time_major))
            # Paddle's fused op zeroes padding, and does not serve a cell with a projection.
            self[depth]._zeroes_padding = len(cells[0]._weights()) == 4
            # A state dict has each weight under its cell's name and under a flat one.
            for cell, suffix in zip(cells, ["", "_reverse"], strict=False):
                for name, parameter in cell.named_parameters():
                    if parameter.ndim == 2 or parameter.trainable:
                        self.add_parameter(f"{name}_l{depth}{suffix}", parameter)
            width = len(cells) * cells[0].weight_hh.shape[1]

    def flatten_parameters(self) -> None:
        """Do nothing. It is a hint to pack the weights for cuDNN."""

    def _starts(self, initial_states: Any) -> list[Any]:
        """Return the states of each cell, the forward one first within a layer."""
        count = self.num_layers * self.num_directions
        if initial_states is None:
            return [None] * count

        def check(state: Any) -> None:
            if not isinstance(state, Tensor) or state.ndim != 3 or state.shape[0] != count:
                found = f"shape {state.shape}" if isinstance(state, Tensor) else repr(state)
                raise ValueError(
                    f"{type(self).__name__}: initial_states has {found:.200}, but each state must "
                    f"be a Tensor of shape [{count} (layers times directions), batch, size]."
                )

        map_nests(check, initial_states)
        return [map_nests(lambda state, i=i: state[i], initial_states) for i in range(count)]

    def forward(
        self, inputs: Tensor, initial_states: Any = None, sequence_length: Any = None
    ) -> tuple[Tensor, Any]:
        """Return the last layer's outputs at every step, and the final states of all cells.

        ``inputs`` is ``[batch, steps, input_size]``, with steps first if ``time_major``. A state is
        ``[num_layers * num_directions, batch, size]``, and starts as zeros by default. Steps
        beyond a sequence's length leave its states as they are, and without ``proj_size`` give
        zeros.
        """
        starts, ends = self._starts(initial_states), []
        for depth, layer in enumerate(self):
            if depth and self.dropout:
                inputs = dropout(inputs, self.dropout, training=self.training)
            if self.num_directions == 1:
                inputs, end = layer(inputs, starts[depth], sequence_length)
                ends.append(end)
            else:
                inputs, both = layer(inputs, starts[2 * depth : 2 * depth + 2], sequence_length)
                ends.extend(both)
        return inputs, map_nests(lambda *states: ops.stack(states), *ends)

    def extra_repr(self) -> str:
        """Return the sizes, and the settings that are not the default."""
        defaults = {"num_layers": 1, "time_major": False, "dropout": 0}
        changed = [f"{k}={getattr(self, k)}" for k, v in defaults.items() if getattr(self, k) != v]
        return ", ".join([str(self.input_size), str(self.hidden_size), *changed])


class SimpleRNN(_Recurrent):
    """Layers of `SimpleRNNCell`. `LSTM` explains the arguments."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        activation: str = "tanh",
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        def cell(width: int) -> BuiltInCell:
            attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
            return SimpleRNNCell(width, hidden_size, activation, *attrs)

        super().__init__(cell, input_size, hidden_size, num_layers, direction, time_major, dropout)
        self.activation = activation


class LSTM(_Recurrent):
    """Layers of `LSTMCell`, whose states are the pair ``(h, c)``.

    ``direction`` is "forward" or "bidirectional" (also "bidirect"), which doubles the outputs'
    width. ``dropout`` applies between layers.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        def cell(width: int) -> BuiltInCell:
            attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
            return LSTMCell(width, hidden_size, *attrs, proj_size)

        super().__init__(cell, input_size, hidden_size, num_layers, direction, time_major, dropout)
        self.proj_size = proj_size


class GRU(_Recurrent):
    """Layers of `GRUCell`. `LSTM` explains the arguments."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        def cell(width: int) -> BuiltInCell:
            attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
            return GRUCell(width, hidden_size, *attrs)

        super().__init__(cell, input_size, hidden_size, num_layers, direction, time_major, dropout)
