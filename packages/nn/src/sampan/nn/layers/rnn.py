"""Recurrent layers, which run a cell along sequences."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from sampan.core import Tensor, ops, to_tensor
from sampan.core.dispatch.shape_inference import UNKNOWN, shapes_match
from sampan.core.dtypes import Kind
from sampan.core.loops import scan
from sampan.core.pytree import tree_leaves, tree_map
from sampan.nn.functional import rnn
from sampan.nn.functional.birnn import run_birnn
from sampan.nn.functional.dropout import dropout
from sampan.nn.hooks import runs_only
from sampan.nn.layer import Layer
from sampan.nn.layers.container import LayerList
from sampan.nn.layers.rnn_cells import (
    BuiltInCell,
    GRUCell,
    LSTMCell,
    RNNCellBase,
    SimpleRNNCell,
    as_states,
)
from sampan.nn.parameters import ParamAttrLike

__all__ = ["GRU", "LSTM", "RNN", "BiRNN", "SimpleRNN"]


def _as_lengths(sequence_length: Any, batch: int) -> Tensor:
    is_tensor = isinstance(sequence_length, Tensor)
    lengths: Tensor = sequence_length if is_tensor else to_tensor(sequence_length)
    if lengths.dtype.kind is not Kind.INTEGER or not shapes_match(lengths.shape, [batch]):
        raise ValueError(
            f"RNN: sequence_length has shape {lengths.shape} and dtype {lengths.dtype.label}, but "
            f"must hold an integer for each of the {batch} sequences."
        )
    return lengths


def masked_update(is_valid: Tensor, new: Tensor, old: Tensor) -> Tensor:
    """Return the rows of ``new`` where ``is_valid``, and elsewhere those of ``old``."""
    return ops.where(ops.unsqueeze(is_valid, [-1] * (new.ndim - is_valid.ndim)), new, old)


class RNN(Layer):
    """Runs ``cell`` over each step of a sequence, from the last if ``is_reverse``.

    Sequences are ``[batch, steps, ...]``, or ``[steps, batch, ...]`` if ``time_major``.
    """

    _zeroes_padding = False

    def __init__(
        self, cell: RNNCellBase, is_reverse: bool = False, time_major: bool = False
    ) -> None:
        super().__init__()
        self.cell, self.is_reverse, self.time_major = cell, is_reverse, time_major

    def forward(
        self, inputs: Any, initial_states: Any = None, sequence_length: Any = None, **kwargs: Any
    ) -> tuple[Any, Any]:
        """Return the cell's outputs at every step, and its final states.

        Steps beyond a sequence's length leave its states as they are, and give what the cell
        makes of the padding. ``kwargs`` go to the cell.
        """
        return unroll(
            self.cell,
            inputs,
            initial_states,
            sequence_length,
            self.time_major,
            self.is_reverse,
            kwargs,
            self._zeroes_padding,
        )


class BiRNN(Layer):
    """Runs ``cell_fw`` forwards and ``cell_bw`` backwards over a sequence, as `RNN` does."""

    _zeroes_padding = False

    def __init__(
        self, cell_fw: RNNCellBase, cell_bw: RNNCellBase, time_major: bool = False
    ) -> None:
        super().__init__()
        self.cell_fw, self.cell_bw, self.time_major = cell_fw, cell_bw, time_major

    def forward(
        self,
        inputs: Any,
        initial_states: Sequence[Any] | None = None,
        sequence_length: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, tuple[Any, Any]]:
        """Return the two cells' outputs joined along the last axis, and both final states."""
        starts = (None, None) if initial_states is None else initial_states
        if not isinstance(starts, (list, tuple)) or len(starts) != 2:
            raise ValueError(
                "BiRNN: initial_states must be a pair, for cell_fw and cell_bw, but is "
                f"{starts!r:.200}."
            )
        cells: list[Any] = [self.cell_fw, self.cell_bw]
        is_pair = (
            all(_is_standard(cell, kwargs) for cell in cells) and cells[0]._kind == cells[1]._kind
        )
        if is_pair and self._zeroes_padding:
            return _run_pair(cells, inputs, starts, sequence_length, self.time_major)
        settings = kwargs, self._zeroes_padding
        (forwards, last), (backwards, first) = (
            unroll(cell, inputs, start, sequence_length, self.time_major, is_reverse, *settings)
            for cell, start, is_reverse in [
                (self.cell_fw, starts[0], False),
                (self.cell_bw, starts[1], True),
            ]
        )
        return tree_map(lambda *both: ops.concat(both, -1), forwards, backwards), (last, first)


def _is_standard(cell: Any, kwargs: dict[str, Any]) -> bool:
    """Return whether a fused pass computes what the cell's steps would."""
    is_built_in = isinstance(cell, BuiltInCell) and runs_only(cell, BuiltInCell.forward)
    return is_built_in and len(cell._weights()) == 4 and not kwargs


def _start(
    cell: Any, inputs: Any, states: Any, sequence_length: Any, time_major: bool, is_standard: bool
) -> tuple[Any, Tensor | None]:
    """Validate the arguments of a pass, and return its first states and its lengths."""
    time_axis, batch_axis = (0, 1) if time_major else (1, 0)
    sequence = tree_leaves(inputs)[0]
    if not isinstance(sequence, Tensor):
        raise TypeError(f"RNN: inputs must hold Tensors, not {type(sequence).__name__}.")
    if sequence.ndim < 2 or sequence.shape[time_axis] == 0:
        raise ValueError(
            f"RNN: inputs has shape {sequence.shape}, but needs a batch along axis {batch_axis} "
            f"and at least one step along axis {time_axis}."
        )
    batch = sequence.shape[batch_axis]
    if states is None:
        states = cell.get_initial_states(inputs, batch_dim_idx=batch_axis)
    lengths = None if sequence_length is None else _as_lengths(sequence_length, batch)
    if is_standard:
        cell._require("inputs", inputs, [UNKNOWN, UNKNOWN, cell.input_size])
        cell._check_states(states, batch)
    return states, lengths


def _run_pair(
    cells: Sequence[Any], inputs: Any, starts: Sequence[Any], sequence_length: Any, time_major: bool
) -> tuple[Tensor, tuple[Any, Any]]:
    """Run two standard cells of one kind together, with zeros for the padding."""
    (first, lengths), (second, _) = (
        _start(cell, inputs, start, sequence_length, time_major, True)
        for cell, start in zip(cells, starts, strict=True)
    )
    steps = inputs if time_major else ops.swapaxes(inputs, 0, 1)
    weights = [*cells[0]._weights(), *cells[1]._weights()]
    both = run_birnn(steps, tree_leaves([first, second]), weights, lengths, cells[0]._kind)
    outputs = ops.concat([y if time_major else ops.swapaxes(y, 0, 1) for y, *_ in both], -1)
    return outputs, (as_states(both[0][1:]), as_states(both[1][1:]))


def unroll(
    cell: Any,
    inputs: Any,
    states: Any,
    sequence_length: Any,
    time_major: bool,
    is_reverse: bool,
    kwargs: dict[str, Any],
    zeroes_padding: bool = False,
) -> tuple[Any, Any]:
    """Return the outputs of ``cell`` at every step, and its last states."""
    is_standard = _is_standard(cell, kwargs)
    states, lengths = _start(cell, inputs, states, sequence_length, time_major, is_standard)

    def swapped(nest: Any) -> Any:
        return nest if time_major else tree_map(lambda x: ops.swapaxes(x, 0, 1), nest)

    steps = swapped(inputs)
    valid = None if lengths is None else rnn.valid_steps(tree_leaves(steps)[0], lengths)
    if is_standard:
        first, weights = tree_leaves(states), cell._weights()
        outputs, *last = rnn.run_rnn(steps, first, weights, lengths, cell._kind, is_reverse)
        if valid is not None and not zeroes_padding:
            # Every padded step starts from the same states, so one step serves them all.
            padding = rnn.step(cell._kind, steps, first if is_reverse else last, weights)[0]
            outputs = masked_update(valid, outputs, padding)
        return swapped(outputs), as_states(last)

    def step(item: list[Any], old: Any) -> tuple[Any, Any]:
        output, new = cell(item[0], old, **kwargs)
        if valid is not None:
            new = tree_map(functools.partial(masked_update, item[1]), new, old)
        return output, new

    owners = cell.sublayers(include_self=True) if isinstance(cell, Layer) else []
    items = [steps] if valid is None else [steps, valid]
    outputs, states = scan(step, items, states, is_reverse, owners)
    if valid is not None and zeroes_padding:
        outputs = ops.where(valid.unsqueeze(2), outputs, 0.0)
    return swapped(outputs), states


_DIRECTIONS = {"forward": 1, "bidirect": 2, "bidirectional": 2}


class _RNNBase(LayerList):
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

    def _initial_states(self, initial_states: Any) -> list[Any]:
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

        tree_map(check, initial_states)
        return [tree_map(lambda state, i=i: state[i], initial_states) for i in range(count)]

    def forward(
        self, inputs: Tensor, initial_states: Any = None, sequence_length: Any = None
    ) -> tuple[Tensor, Any]:
        """Return the last layer's outputs at every step, and the final states of all cells.

        ``inputs`` is ``[batch, steps, input_size]``, with steps first if ``time_major``. A state is
        ``[num_layers * num_directions, batch, size]``, and starts as zeros by default. Steps
        beyond a sequence's length leave its states as they are, and without ``proj_size`` give
        zeros.
        """
        starts, ends = self._initial_states(initial_states), []
        for depth, layer in enumerate(self):
            if depth and self.dropout:
                inputs = dropout(inputs, self.dropout, training=self.training)
            if self.num_directions == 1:
                inputs, end = layer(inputs, starts[depth], sequence_length)
                ends.append(end)
            else:
                inputs, both = layer(inputs, starts[2 * depth : 2 * depth + 2], sequence_length)
                ends.extend(both)
        return inputs, tree_map(lambda *states: ops.stack(states), *ends)

    def extra_repr(self) -> str:
        """Return the sizes, and the settings that are not the default."""
        defaults = {"num_layers": 1, "time_major": False, "dropout": 0}
        changed = [f"{k}={getattr(self, k)}" for k, v in defaults.items() if getattr(self, k) != v]
        return ", ".join([str(self.input_size), str(self.hidden_size), *changed])


class SimpleRNN(_RNNBase):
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


class LSTM(_RNNBase):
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


class GRU(_RNNBase):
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
