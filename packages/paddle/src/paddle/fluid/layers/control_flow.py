"""Branches, loops, tensor arrays and comparisons."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import paddle.static
from paddle import _lazy
from paddle.fluid._adapting import at_least_1d, builds, is_building, layer, stored
from paddle.fluid.layers._blocks import IfElse, Switch, While
from paddle.fluid.layers._static_rnn import StaticRNN
from paddle.utils.layers_utils import flatten
from sampan import static
from sampan.core import Tensor, ops
from sampan.inference.lod import lod_of, with_lod
from sampan.nn.functional import sequence
from sampan.static.control_flow.naming import SameNames
from sampan.static.ir.builder import current_builder

__all__ = [
    "IfElse",
    "Print",
    "StaticRNN",
    "Switch",
    "While",
    "array_length",
    "array_read",
    "array_write",
    "case",
    "cond",
    "create_array",
    "equal",
    "greater_equal",
    "greater_than",
    "increment",
    "is_empty",
    "less_equal",
    "less_than",
    "not_equal",
    "reorder_lod_tensor_by_rank",
    "switch_case",
    "tensor_array_to_tensor",
    "while_loop",
]

array_read = layer("read_from_array")(static.array_read)
array_write = layer("write_to_array")(static.array_write)
case = builds(static.case)
cond = builds(static.cond)
create_array = builds(static.create_array)
switch_case = builds(static.switch_case)


class _NewStart(Exception):
    """A loop's body has replaced, from the parent block, what a loop variable starts as."""


@builds
def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    is_test: bool = False,
    name: str | None = None,
) -> list[Any]:
    """Do `paddle.static.nn.while_loop`, for a body that may also append to the parent block."""
    if not (is_building() and callable(body) and (builder := current_builder())):
        return static.while_loop(cond, body, loop_vars, is_test, name)
    starts = {x: x._value for x in flatten(loop_vars) if isinstance(x, static.Variable)}

    def watched(*values: Any) -> Any:
        result, edited = body(*values), builder._captures[-1].edited
        if any(x._value is not start and x not in edited for x, start in starts.items()):
            raise _NewStart
        return result

    names = SameNames()
    with contextlib.suppress(_NewStart), names.again():
        return static.while_loop(cond, watched, loop_vars, is_test, name)
    with names.again():
        return static.while_loop(cond, body, loop_vars, is_test, name)


@layer("lod_array_length")
def array_length(array: Any) -> Any:
    """Return the number of elements: in a program as a tensor of shape [1], and else as an int."""
    length = static.array_length(array)
    return at_least_1d(length) if isinstance(length, Tensor) else length


@layer()
def tensor_array_to_tensor(
    input: Any, axis: int = 1, name: str | None = None, use_stack: bool = False
) -> tuple[Tensor, Tensor]:
    """Concatenate or stack the elements, and also return the size of each along ``axis``."""
    return static.tensor_array_to_tensor(input, axis, use_stack)


@layer()
def increment(x: Tensor, value: float = 1.0, in_place: bool = True) -> Tensor:
    """Add ``value`` to a tensor of one element, or to a copy of it."""
    return ops.increment(x if in_place else ops.clone(x), value)


def _comparison(function: Callable[[Tensor, Tensor], Tensor], type: str) -> Callable[..., Tensor]:
    def apply(x: Tensor, y: Tensor, cond: Tensor | None = None) -> Tensor:
        """Compare ``x`` with ``y`` element by element, into ``cond`` if given."""
        return stored(at_least_1d(function(x, y)), cond)

    apply.__name__ = apply.__qualname__ = type
    return layer()(apply)


equal = _comparison(ops.equal, "equal")
greater_equal = _comparison(ops.greater_equal, "greater_equal")
greater_than = _comparison(ops.greater_than, "greater_than")
less_equal = _comparison(ops.less_equal, "less_equal")
not_equal = _comparison(ops.not_equal, "not_equal")


@layer()
def less_than(
    x: Tensor, y: Tensor, force_cpu: bool | None = None, cond: Tensor | None = None
) -> Tensor:
    """Return where ``x < y``, in ``cond`` if given. ``force_cpu`` is a hint."""
    return stored(at_least_1d(ops.less_than(x, y)), cond)


@layer()
def is_empty(x: Tensor, cond: Tensor | None = None) -> Tensor:
    """Return whether ``x`` has no elements, in ``cond`` if given."""
    return stored(at_least_1d(ops.is_empty(x)), cond)


@builds
def Print(
    input: Tensor,
    first_n: int = -1,
    message: str | None = None,
    summarize: int = 20,
    print_tensor_name: bool = True,
    print_tensor_type: bool = True,
    print_tensor_shape: bool = True,
    print_tensor_lod: bool = True,
    print_phase: str = "both",
) -> Tensor:
    """Print ``input`` whenever it is computed, as `paddle.static.Print` does."""
    parts = print_tensor_name, print_tensor_type, print_tensor_shape, False, print_tensor_lod
    return paddle.static.Print(input, first_n, message, summarize, *parts, print_phase)


class _RankTable(NamedTuple):
    order: Tensor
    lengths: Tensor


@layer()
def lod_rank_table(x: Tensor, level: int = 0) -> _RankTable:
    """Rank the sequences at a level of the LoD, from the longest to the shortest."""
    if not 0 <= level < len(lod := lod_of(x, level + 1)):
        raise ValueError(f"lod_rank_table: level is {level}, but {x.name} has {len(lod)} levels.")
    lengths = ops.diff(lod[level])
    return _RankTable(ops.argsort(lengths, 0, True, stable=True), lengths)


@layer()
def max_sequence_len(rank_table: _RankTable) -> Tensor:
    """Return the length of the longest sequence."""
    return at_least_1d(rank_table.lengths.max())


@layer()
def reorder_lod_tensor_by_rank(x: Tensor, rank_table: _RankTable) -> Tensor:
    """Put the outermost sequences of ``x``, or else its rows, in the order of a rank table."""
    if not isinstance(rank_table, _RankTable):
        raise TypeError(f"reorder_lod_tensor_by_rank: {rank_table!r} is not from lod_rank_table.")
    index, lod = rank_table.order, []
    for offsets in lod_of(x):
        index, level = sequence.select_sequences(ops.arange(offsets[-1]), offsets, index)
        lod.append(level)
    return with_lod(sequence.take_rows(x, index), lod)


__getattr__, __dir__ = _lazy.attach(__name__)
