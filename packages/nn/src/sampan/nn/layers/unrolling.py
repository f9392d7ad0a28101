"""Layers that run a cell along a sequence."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor, ops, to_tensor
from sampan.core.dtypes import Kind
from sampan.core.inference import UNKNOWN, shapes_match
from sampan.core.nests import leaves_of, map_nests, scan
from sampan.core.ops import cells
from sampan.nn._hooks import runs_only
from sampan.nn._layer import Layer
from sampan.nn.layers.cells import BuiltInCell, RNNCellBase, as_states

__all__ = ["RNN", "BiRNN"]


def _as_lengths(sequence_length: Any, batch: int) -> Tensor:
    is_tensor = isinstance(sequence_length, Tensor)
    lengths: Tensor = sequence_length if is_tensor else to_tensor(sequence_length)
    if lengths.dtype.kind is not Kind.INTEGER or not shapes_match(lengths.shape, [batch]):
        raise ValueError(
            f"RNN: sequence_length has shape {lengths.shape} and dtype {lengths.dtype.label}, but "
            f"must hold an integer for each of the {batch} sequences."
        )
    return lengths


def advance(is_valid: Tensor, new: Tensor, old: Tensor) -> Tensor:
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
        settings = kwargs, self._zeroes_padding
        (forwards, last), (backwards, first) = (
            unroll(cell, inputs, start, sequence_length, self.time_major, is_reverse, *settings)
            for cell, start, is_reverse in [
                (self.cell_fw, starts[0], False),
                (self.cell_bw, starts[1], True),
            ]
        )
        return map_nests(lambda *both: ops.concat(both, -1), forwards, backwards), (last, first)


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
    time_axis, batch_axis = (0, 1) if time_major else (1, 0)
    sequence = leaves_of(inputs)[0]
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

    def swapped(nest: Any) -> Any:
        return nest if time_major else map_nests(lambda x: ops.swapaxes(x, 0, 1), nest)

    steps = swapped(inputs)
    valid = None if lengths is None else cells.valid_steps(leaves_of(steps)[0], lengths)
    is_standard = isinstance(cell, BuiltInCell) and runs_only(cell, BuiltInCell.forward)
    if is_standard and len(cell._weights()) == 4 and not kwargs:
        cell._require("inputs", inputs, [UNKNOWN, UNKNOWN, cell.input_size])
        cell._check_states(states, batch)
        first, weights = leaves_of(states), cell._weights()
        outputs, *last = cells.recur(steps, first, weights, lengths, cell._kind, is_reverse)
        if valid is not None and not zeroes_padding:
            # Every padded step starts from the same states, so one step serves them all.
            padding = cells.step(cell._kind, steps, first if is_reverse else last, weights)[0]
            outputs = advance(valid, outputs, padding)
        return swapped(outputs), as_states(last)

    def step(item: list[Any], old: Any) -> tuple[Any, Any]:
        output, new = cell(item[0], old, **kwargs)
        if valid is not None:
            new = map_nests(functools.partial(advance, item[1]), new, old)
        return output, new

    owners = cell.sublayers(include_self=True) if isinstance(cell, Layer) else []
    items = [steps] if valid is None else [steps, valid]
    outputs, states = scan(step, items, states, is_reverse, owners)
    if valid is not None and zeroes_padding:
        outputs = ops.where(valid.unsqueeze(2), outputs, 0.0)
    return swapped(outputs), states
