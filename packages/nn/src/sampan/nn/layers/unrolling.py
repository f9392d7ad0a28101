"""Layers that run a cell along a sequence."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor, ops, to_tensor
from sampan.core.dtypes import Kind
from sampan.core.inference import UNKNOWN, shapes_match
from sampan.core.nests import collect_while, leaves_of, map_nests
from sampan.core.ops.cells import recur
from sampan.core.ops.sizes import size_of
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

    def __init__(
        self, cell: RNNCellBase, is_reverse: bool = False, time_major: bool = False
    ) -> None:
        super().__init__()
        self.cell, self.is_reverse, self.time_major = cell, is_reverse, time_major

    def forward(
        self, inputs: Any, initial_states: Any = None, sequence_length: Any = None, **kwargs: Any
    ) -> tuple[Any, Any]:
        """Return the cell's outputs at every step, and its final states.

        Steps beyond a sequence's length leave its states as they are, and their outputs mean
        nothing. ``kwargs`` go to the cell.
        """
        return unroll(
            self.cell,
            inputs,
            initial_states,
            sequence_length,
            self.time_major,
            self.is_reverse,
            kwargs,
        )


class BiRNN(Layer):
    """Runs ``cell_fw`` forwards and ``cell_bw`` backwards over a sequence, as `RNN` does."""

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
        (forwards, last), (backwards, first) = (
            unroll(cell, inputs, start, sequence_length, self.time_major, is_reverse, kwargs)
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
    batch, count = sequence.shape[batch_axis], sequence.shape[time_axis]
    if states is None:
        states = cell.get_initial_states(inputs, batch_dim_idx=batch_axis)

    lengths = None if sequence_length is None else _as_lengths(sequence_length, batch)

    def swapped(nest: Any) -> Any:
        return nest if time_major else map_nests(lambda x: ops.swapaxes(x, 0, 1), nest)

    if isinstance(cell, BuiltInCell) and runs_only(cell, BuiltInCell.forward) and not kwargs:
        cell._require("inputs", inputs, [UNKNOWN, UNKNOWN, cell.input_size])
        cell._check_states(states, batch)
        operands = swapped(inputs), leaves_of(states), cell._weights(), lengths
        outputs, *last = recur(*operands, cell._kind, is_reverse)
        return swapped(outputs), as_states(last)

    steps, total = swapped(inputs), size_of(sequence, time_axis)

    def step(carried: Any) -> tuple[Any, Any]:
        turn, old = carried
        time = total - 1 - turn if is_reverse else turn
        output, new = cell(map_nests(lambda x: x[time], steps), old, **kwargs)
        if lengths is not None:
            new = map_nests(functools.partial(advance, lengths > time), new, old)
        return output, (turn + 1, new)

    # With a known count, even a graph is better off unrolled.
    collect = collect_while if count == UNKNOWN else inspect.unwrap(collect_while)
    outputs, (_, states) = collect(lambda carried: carried[0] < total, step, (0, states))
    return swapped(map_nests(lambda x: x.flip(0), outputs) if is_reverse else outputs), states
