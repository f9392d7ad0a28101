"""Lists of tensors whose length a graph decides when it runs.

An array is two ordinary tensors, so it is carried and differentiated like any others. ``data`` has
the elements' numbers end to end. ``table`` has a row for each element: how many numbers it has, its
shape, and for each level of sequences the count of offsets and the offsets. Rows are padded with
-1, and a place that was skipped has nothing else.
"""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, NoReturn

from sampan.core import DenseTensor, Tensor, ops, to_tensor
from sampan.core.arguments import as_int
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec, shapes_match
from sampan.core.dtypes import DType, DTypeLike, Kind, as_dtype
from sampan.core.ops.shape import reshape_like
from sampan.static.control_flow.subgraph import joined_shape
from sampan.static.ir.builder import GraphBuilder, current_builder
from sampan.static.ir.graph import Instruction, Value
from sampan.static.ir.variable import Variable

__all__ = [
    "TensorArray",
    "array_length",
    "array_read",
    "array_write",
    "create_array",
    "tensor_array_to_tensor",
]

# A write this far past the end is taken for a mistake, before it takes all memory.
_MAX_SKIPPED = 1 << 20
_INTEGERS = Spec([UNKNOWN], DType.INT64)
_TABLE = Spec([UNKNOWN, UNKNOWN], DType.INT64)


def _position(index: int, length: int, limit: int) -> int:
    """Return ``index`` counted from the start, if that is less than ``limit``."""
    if not -length <= index < limit:
        raise IndexError(f"the index {index} is out of range for an array of length {length}.")
    return index + length if index < 0 else index


def _flat(data: Spec, *_: Any) -> Spec:
    return Spec([UNKNOWN], data.dtype)


@op(infer=lambda dtype: [Spec([UNKNOWN], dtype), _TABLE])
def array_new_op(xp: Xp, dtype: DType) -> list[Array]:
    return [xp.zeros(0, dtype.numpy), xp.zeros((0, 1), xp.int64)]


@op(infer=lambda *_: _TABLE, constants=["x"])
def array_enter_op(xp: Xp, table: Array, index: Array, x: Array, lod: Sequence[Array]) -> Array:
    at = _position(index.item(), len(table), len(table) + _MAX_SKIPPED)
    row = [x.size, *x.shape, *(n for level in lod for n in (len(level), *level.tolist()))]
    grown = xp.full((max(len(table), at + 1), max(table.shape[1], len(row))), -1, xp.int64)
    grown[: len(table), : table.shape[1]] = table
    grown[at] = xp.asarray(row + [-1] * (grown.shape[1] - len(row)))
    return grown


@op(infer=lambda *_: Spec([2], DType.INT64))
def array_span_op(xp: Xp, table: Array, index: Array, is_write: bool) -> Array:
    limit = len(table) + (_MAX_SKIPPED if is_write else 0)
    at = _position(index.item(), len(table), limit)
    counts = table[: at + 1, 0].clip(0)
    return xp.asarray([counts[:at].sum(), counts.sum()])


@op(infer=_flat)
def array_write_op(xp: Xp, data: Array, span: Array, x: Array) -> Array:
    """Return ``data`` with the numbers of ``x``, however many, in place of those in ``span``."""
    start, end = span.tolist()
    return xp.concatenate([data[:start], x.reshape(-1), data[end:]])


@op(infer=_flat)
def array_take_op(xp: Xp, data: Array, span: Array) -> Array:
    start, end = span.tolist()
    return data[start:end]


@array_write_op.gradient("data", "x")
def _(grad: Tensor, like_data: Tensor, span: Tensor, like_x: Tensor) -> tuple[Tensor, Tensor]:
    written = ops.stack([span[0], span[0] + ops.numel(like_x)])
    rest = array_write_op(grad, written, array_take_op(like_data, span))
    return rest, reshape_like(array_take_op(grad, written), like_x)


@array_take_op.gradient("data")
def _(grad: Tensor, like_data: Tensor, span: Tensor) -> Tensor:
    return array_write_op(like_data, span, grad)


def _infer_read(x: Spec, table: Spec, index: Spec, shape: Sequence[int], levels: int) -> list[Spec]:
    return [Spec(shape, x.dtype), *[_INTEGERS] * levels]


@op(infer=_infer_read)
def array_read_op(
    xp: Xp, x: Array, table: Array, index: Array, shape: tuple[int, ...], levels: int
) -> list[Array]:
    """Return an element's numbers, ``x``, in its shape, and then its offsets."""
    count, *row = table[index.item()].tolist()
    if count < 0:
        raise IndexError(f"nothing was written at the index {index.item()}.")
    sizes, row = row[: len(shape)], row[len(shape) :]
    if not shapes_match(sizes, shape):
        raise ValueError(
            f"the element has shape {sizes}, but all that were written before this read was built "
            f"had shape {list(shape)}."
        )
    results = [x.reshape(sizes)]
    for _ in range(levels):
        end = 1 + max([0, *row[:1]])
        results.append(xp.asarray(row[1:end], xp.int64))
        row = row[end:]
    return results


@array_read_op.gradient("x")
def _(grad: list[Tensor], like_x: Tensor) -> Tensor:
    return reshape_like(grad[0], like_x)


def _infer_join(data: Spec, table: Spec, shape: Sequence[int], axis: int, stack: bool) -> Spec:
    return Spec([*shape[:axis], UNKNOWN, *shape[axis + (not stack) :]], data.dtype)


def _joined_shapes(table: Array, rank: int, axis: int, stack: bool) -> list[list[int]]:
    """Return the elements' shapes as they are concatenated."""
    if (table[:, 0] < 0).any():
        raise ValueError(f"nothing was written at the index {table[:, 0].argmin()}.")
    shapes: list[list[int]] = table[:, 1 : 1 + rank].tolist()
    parts = [[*each[:axis], 1, *each[axis:]] for each in shapes] if stack else shapes
    if len({(*each[:axis], *each[axis + 1 :]) for each in parts}) > 1:
        raise ValueError(f"elements of the shapes {shapes} cannot be joined along axis {axis}.")
    return parts


@op(infer=_infer_join)
def array_join_op(
    xp: Xp, data: Array, table: Array, shape: tuple[int, ...], axis: int, stack: bool
) -> Array:
    shapes = _joined_shapes(table, len(shape), axis, stack)
    if not shapes:
        sizes = [*shape[:axis], 0, *shape[axis + (not stack) :]]
        return data.reshape([max(size, 0) for size in sizes])
    parts = xp.split(data, table[:-1, 0].cumsum().tolist())
    return xp.concatenate([p.reshape(s) for p, s in zip(parts, shapes, strict=True)], axis)


@op(infer=_flat)
def array_unjoin_op(
    xp: Xp, x: Array, table: Array, shape: tuple[int, ...], axis: int, stack: bool
) -> Array:
    sizes = [each[axis] for each in _joined_shapes(table, len(shape), axis, stack)]
    parts = xp.split(x, list(itertools.accumulate(sizes[:-1])), axis)
    return xp.concatenate([part.reshape(-1) for part in parts])


@array_join_op.gradient("data")
def _(grad: Tensor, table: Tensor, shape: tuple[int, ...], axis: int, stack: bool) -> Tensor:
    return array_unjoin_op(grad, table, shape, axis, stack)


@array_unjoin_op.gradient("x")
def _(grad: Tensor, table: Tensor, shape: tuple[int, ...], axis: int, stack: bool) -> Tensor:
    return array_join_op(grad, table, shape, axis, stack)


class _Element(NamedTuple):
    """What all of an array's elements have in common."""

    shape: tuple[int, ...]
    levels: int


class TensorArray:
    """A graph's list of tensors of one dtype and one rank. `create_array` makes one."""

    def __init__(self, data: Variable, table: Variable, like: Sequence[TensorArray] = ()) -> None:
        self._parts = data, table
        self._element: _Element | None = None
        self._was_read = False
        for array in like:
            self._admit(array._element)

    @property
    def dtype(self) -> DType:
        """The elements' dtype."""
        return self._parts[0].dtype

    def _admit(self, new: _Element | None) -> None:
        """Allow for elements like ``new``."""
        old = self._element
        if old is None or new is None:
            self._element = old or new
            return
        if len(old.shape) != len(new.shape):
            raise ValueError(
                f"An array of tensors of shape {list(old.shape)} cannot hold one of shape "
                f"{list(new.shape)}: their ranks must be equal."
            )
        shape = tuple(joined_shape([old.shape, new.shape]))
        self._element = _Element(shape, min(old.levels, new.levels))
        if self._was_read and self._element != old:
            _builder().revision += 1

    def _known_element(self, caller: str) -> _Element:
        if self._element is None:
            raise ValueError(f"{caller}: nothing is written to the array before this reads it.")
        self._was_read = True
        return self._element

    def append(self, x: Tensor) -> None:
        """Add ``x`` at the end."""
        self[array_length(self)] = x

    def __setitem__(self, index: Tensor | int, x: Tensor) -> None:
        if x.dtype is not self.dtype:
            raise TypeError(
                f"array_write: x is {x.dtype.label}, but the array holds {self.dtype.label}."
            )
        builder, (data, table), at = _builder(), self._parts, _index("array_write", index)
        lod = list(map(Variable, builder.value_of(x).lod))
        self._admit(_Element(tuple(x.shape), len(lod)))
        written = (
            array_write_op(data, array_span_op(table, at, True), x),
            array_enter_op(table, at, x, lod),
        )
        for part, new in zip(self._parts, map(builder.value_of, written), strict=True):
            new.lod = ()
            builder.point(part, new)
        _writers[table._value] = weakref.ref(self)

    def __getitem__(self, index: Tensor | int) -> Tensor:
        builder, (data, table), at = _builder(), self._parts, _index("array_read", index)
        numbers = array_take_op(data, array_span_op(table, at, False))
        x, *lod = array_read_op(numbers, table, at, *self._known_element("array_read"))
        builder.value_of(x).lod = tuple(map(builder.value_of, lod))
        return x

    def __len__(self) -> NoReturn:
        raise TypeError("An array's length is not known until its graph runs. Use array_length.")

    __iter__ = __len__

    def __repr__(self) -> str:
        shape = "" if self._element is None else list(self._element.shape)
        return f"array of {self.dtype.label}{shape}"


# The array that each table was written for.
_writers = weakref.WeakKeyDictionary[Value, weakref.ref[TensorArray]]()


def update_lod(instruction: Instruction) -> bool:
    """Return whether this is part of a write. If so, it stores the LoD that its element has now."""
    if instruction.op is array_enter_op:
        lod = instruction.args.lod = list(instruction.args.x.lod)
        object.__setattr__(instruction, "arguments", [*instruction.arguments[:-1], lod])
        writer = _writers.get(instruction.outputs[0])
        if writer and (array := writer()) is not None and array._element is not None:
            array._element = array._element._replace(levels=len(lod))
    return instruction.op in (array_enter_op, array_write_op)


def _builder() -> GraphBuilder:
    if (builder := current_builder()) is None:
        raise RuntimeError("This array belongs to a graph, and cannot be used in dynamic mode.")
    return builder


def _index(caller: str, i: Any) -> Tensor:
    if not isinstance(i, Tensor):
        with using_mode(None):
            tensor = to_tensor(as_int(caller, "i", i))
        return _builder().constant(tensor)
    if i.dtype.kind is not Kind.INTEGER or any(size not in (1, UNKNOWN) for size in i.shape):
        raise TypeError(f"{caller}: i must be one integer, not {i.dtype.label}{i.shape}.")
    return i


def _require_array(caller: str, array: Any) -> None:
    if not isinstance(array, (list, TensorArray)):
        raise TypeError(
            f"{caller}: expected what create_array returns, not {type(array).__name__}."
        )


def create_array(
    dtype: DTypeLike, initialized_list: Sequence[Tensor] | None = None
) -> TensorArray | list[Tensor]:
    """Return a list of tensors that a graph can edit, or in dynamic mode a Python list."""
    items = [] if initialized_list is None else initialized_list
    if not isinstance(items, (list, tuple)) or not all(isinstance(x, Tensor) for x in items):
        raise TypeError(f"create_array: initialized_list must list tensors, but is {items!r:.80}.")
    held = as_dtype(dtype)
    if current_builder() is None:
        return list(items)
    parts: Any = array_new_op(held)
    array = TensorArray(*parts)
    for at, x in enumerate(items):
        array[at] = x
    return array


def array_write(
    x: Tensor, i: Tensor | int, array: TensorArray | list[Tensor] | None = None
) -> TensorArray | list[Tensor]:
    """Put ``x`` at the index ``i`` of ``array``, or of a new one, and return the array.

    An array grows to have that index. Only one in a graph can skip places.
    """
    if not isinstance(x, Tensor):
        raise TypeError(f"array_write: x must be a Tensor, not {type(x).__name__}.")
    array = create_array(x.dtype) if array is None else array
    _require_array("array_write", array)
    if isinstance(array, TensorArray):
        array[i] = x
    else:
        at = _position(as_int("array_write", "i", i), len(array), len(array) + 1)
        array[at : at + 1] = [x]
    return array


def array_read(array: TensorArray | list[Tensor], i: Tensor | int) -> Tensor:
    """Return the element at the index ``i``."""
    _require_array("array_read", array)
    if isinstance(array, TensorArray):
        return array[i]
    if current_builder() is not None and isinstance(i, Tensor) and array:
        return array_read(create_array(array[0].dtype, array), i)
    return array[_position(as_int("array_read", "i", i), len(array), len(array))]


def array_length(array: TensorArray | list[Tensor]) -> Any:
    """Return the number of elements: a 0-D tensor in a graph, and an int for a list."""
    _require_array("array_length", array)
    return ops.shape(array._parts[1])[0] if isinstance(array, TensorArray) else len(array)


def tensor_array_to_tensor(
    input: TensorArray | list[Tensor],
    axis: int = 1,
    use_stack: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Concatenate or stack the elements, and also return the size of each along ``axis``."""
    caller = "tensor_array_to_tensor"
    _require_array(caller, input)
    if isinstance(input, list):
        whole = (ops.stack if use_stack else ops.concat)(input, axis)
        sizes = [ops.shape(x.unsqueeze(axis) if use_stack else x)[axis] for x in input]
        return whole, ops.stack(sizes).astype("int32")
    shape = input._known_element(caller).shape
    use_stack = use_stack or not shape  # As in `concat`, a 0-D element counts as one of shape [1].
    rank, axis = len(shape) + bool(use_stack), as_int(caller, "axis", axis)
    if not -rank <= axis < rank:
        raise ValueError(f"{caller}: axis is {axis}, but the result has {rank} dimensions.")
    data, table = input._parts
    whole = array_join_op(data, table, shape, axis % rank, bool(use_stack))
    if use_stack:
        return whole, ops.ones_like(table[:, 0], "int32")
    return whole, table[:, 1 + axis % rank :][:, :1].reshape([-1]).astype("int32")


def unpack(array: TensorArray, data: Any, table: Any) -> Iterator[DenseTensor]:
    """Yield an array's elements from the fetched values of its parts. A skipped one is empty."""
    shape, levels = array._element or ((), 0)
    for count, *row in table.tolist():
        element = DenseTensor()
        if count >= 0:
            element.set(data[:count].reshape(row[: len(shape)]))
            data, row, lod = data[count:], row[len(shape) :], []
            for _ in range(levels):
                end = 1 + max([0, *row[:1]])
                lod.append(row[1:end])
                row = row[end:]
            element.set_lod([level for level in lod if level])
        yield element
