"""Layers that run a cell along a sequence."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from sampan.core import Tensor, ops, to_tensor
from sampan.core.dtypes import Kind
from sampan.core.inference import UNKNOWN, shapes_match
from sampan.nn._hooks import runs_only
from sampan.nn._layer import Layer
from sampan.nn.layers.cells import BuiltInCell, RNNCellBase

__all__ = ["RNN", "BiRNN"]


def map_nests(function: Callable[..., Any], *nests: Any) -> Any:
    """Apply ``function`` to the matching leaves of equally nested lists, tuples and dicts."""
    first = nests[0]
    if isinstance(first, dict):
        return {key: map_nests(function, *(nest[key] for nest in nests)) for key in first}
    if not isinstance(first, (list, tuple)):
        return function(*nests)
    items = (map_nests(function, *parts) for parts in zip(*nests, strict=True))
    return getattr(first, "_make", type(first))(items)


def _leaves(nest: Any) -> list[Any]:
    leaves: list[Any] = []
    map_nests(leaves.append, nest)
    return leaves


def valid_steps(sequence_length: Any, batch: int, steps: int) -> Tensor:
    """Return ``[steps, batch]``, which is True before each sequence's end."""
    is_tensor = isinstance(sequence_length, Tensor)
    lengths = sequence_length if is_tensor else to_tensor(sequence_length)
    if lengths.dtype.kind is not Kind.INTEGER or not shapes_match(lengths.shape, [batch]):
        raise ValueError(
            f"RNN: sequence_length has shape {lengths.shape} and dtype {lengths.dtype.label}, but "
            f"must hold an integer for each of the {batch} sequences."
        )
    return ops.unsqueeze(ops.arange(steps), 1) < lengths.astype("int64")


def _advance(is_valid: Tensor, new: Tensor, old: Tensor) -> Tensor:
    return ops.where(ops.unsqueeze(is_valid, [1] * (new.ndim - 1)), new, old)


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
        return _unroll(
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
            _unroll(cell, inputs, start, sequence_length, self.time_major, is_reverse, kwargs)
            for cell, start, is_reverse in [
                (self.cell_fw, starts[0], False),
                (self.cell_bw, starts[1], True),
            ]
        )
        return map_nests(lambda *both: ops.concat(both, -1), forwards, backwards), (last, first)


def _unroll(
    cell: RNNCellBase,
    inputs: Any,
    states: Any,
    sequence_length: Any,
    time_major: bool,
    is_reverse: bool,
    kwargs: dict[str, Any],
) -> tuple[Any, Any]:
    time_axis, batch_axis = (0, 1) if time_major else (1, 0)
    sequence = _leaves(inputs)[0]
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

    step: Callable[[Any, Any], tuple[Any, Any]] = functools.partial(cell, **kwargs)
    if isinstance(cell, BuiltInCell) and runs_only(cell, BuiltInCell.forward) and not kwargs:
        cell._require("inputs", inputs, [UNKNOWN, UNKNOWN, cell.input_size])
        cell._check_states(states, batch)
        # One large product serves every step's input, and one transposition every step's state.
        inputs = cell._project(inputs)
        step = functools.partial(cell._step, recurrent=cell.weight_hh.t().contiguous())

    slices = {id(leaf): ops.unstack(leaf, time_axis) for leaf in _leaves(inputs)}
    masks = None if sequence_length is None else valid_steps(sequence_length, batch, count)
    outputs: list[Any] = [None] * count
    for time in reversed(range(count)) if is_reverse else range(count):
        now = map_nests(lambda leaf, time=time: slices[id(leaf)][time], inputs)
        outputs[time], new = step(now, states)
        states = (
            new
            if masks is None
            else map_nests(functools.partial(_advance, masks[time]), new, states)
        )
    return map_nests(lambda *steps: ops.stack(steps, time_axis), *outputs), states
