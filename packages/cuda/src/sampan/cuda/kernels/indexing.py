"""Gathers and scatters. An index that is out of range touches nothing, and is recorded."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence

import numpy as np

from sampan.core.dtypes import DType
from sampan.cuda.backend import REAL, kernel
from sampan.cuda.elementwise import (
    Coordinate,
    Input,
    Pointer,
    apply,
    as_bits,
    copy,
    dense,
    fill,
    resident,
    wide_dtype,
)
from sampan.cuda.launcher import Launcher
from sampan.cuda.library import UnsupportedError, is_deterministic
from sampan.cuda.views import View

_ALL = slice(None)


def _locate(
    x: View, axes: Sequence[int], indices: Sequence[View], wraps: bool, skipped: int | None = None
) -> tuple[str, dict[str, Input]]:
    """Return code that defines ``offset`` and ``picks``, with the inputs that it reads.

    ``skipped`` is an index that picks nothing. With ``wraps``, negative ones count from the end.
    """
    lines, inputs = ["Index offset = 0;", "bool picks = true;"], dict[str, Input]()
    if skipped is not None:
        lines[1], inputs["skipped"] = "bool picks = id0 != skipped;", np.int64(skipped)
    for at, (axis, ids) in enumerate(zip(axes, indices, strict=True)):
        if ids.dtype.is_differentiable:
            raise UnsupportedError("The body checks that such labels are whole.")
        inputs |= {
            f"id{at}": ids,
            f"size{at}": np.int64(x.shape[axis]),
            f"stride{at}": np.int64(x.strides[axis]),
        }
        index, size, low = f"id{at}", f"size{at}", f"-size{at}" if wraps else "0"
        lines += [
            f"picks = picks && faults.is_in_range({index}, {low}, {size});",
            f"if (picks) offset += ({index} + is_negative({index}) * {size}) * stride{at};",
        ]
    return "\n".join(lines) + "\n", inputs


def _gather(go: Launcher, y: View, start: View, located: tuple[str, dict[str, Input]]) -> None:
    """``start`` has each element of ``y`` where it would be if every index were 0."""
    code, inputs = located
    results = [(as_bits(y), "picks ? x[offset] : 0")]
    apply(go, "gather", results, code, setup="", shape=None, x=Pointer(as_bits(start)), **inputs)


def _scatter(
    go: Launcher,
    start: View,
    values: View,
    shape: Sequence[int],
    located: tuple[str, dict[str, Input]],
    adds: bool,
) -> None:
    code, inputs = located
    code += "if (picks) " + ("atomicAdd(x + offset, value);" if adds else "x[offset] = value;")
    if not adds:
        start, values = as_bits(start), as_bits(values)
    apply(go, "scatter", [], code, setup="", shape=shape, x=Pointer(start), value=values, **inputs)


@contextlib.contextmanager
def _sums(go: Launcher) -> Iterator[View]:
    """Yield what stands for the output while atomics add to it, in float32 at least."""
    (y,) = go.outputs
    if not y.dtype.is_floating_point:
        raise UnsupportedError("There are no atomics for most integers.")
    sums = go.scratch(y.shape, wide_dtype(y.dtype)) if y.dtype.is_half else y
    yield sums
    if sums is not y:
        copy(go, y, sums)


def _spread(x: View, indices: Sequence[View], axes: Sequence[int]) -> tuple[View, list[View]]:
    """Return ``x`` and the indices with the axes of what they pick."""
    picked = np.broadcast_shapes(*(index.shape for index in indices))
    rest = x.select(*(0 if axis in axes else _ALL for axis in range(x.ndim)))
    at = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
    start = rest.select(*[_ALL] * at, *[None] * len(picked))
    start = start.broadcast_to([*rest.shape[:at], *picked, *rest.shape[at:]])
    return start, [each.select(*[_ALL] * each.ndim, *[None] * (rest.ndim - at)) for each in indices]


@kernel(dtypes=REAL)
def take_at(go: Launcher, x: View, indices: Sequence[View], axes: Sequence[int]) -> None:
    x = resident(go, x)
    start, spread = _spread(x, indices, axes)
    _gather(go, go.outputs[0], start, _locate(x, axes, spread, True))


def _only_last(
    go: Launcher, y: View, indices: Sequence[View], axes: Sequence[int], spread: Sequence[View]
) -> tuple[str, dict[str, Input]]:
    """Do `_locate`, but pass over a pick if a later one has the same indices."""
    code, inputs = _locate(y, axes, spread, True)
    picked = np.broadcast_shapes(*(each.shape for each in indices))
    if math.prod(picked) == 1:
        return code, inputs
    fill(go, lasts := go.scratch([y.shape[axis] for axis in axes], DType.INT64), 0)
    marking, marked = _locate(lasts, range(len(axes)), indices, True)
    marking += "if (picks) atomicMax(lasts + offset, index);"
    origin = Pointer(lasts.laid_out([], []))
    apply(go, "mark_last", [], marking, setup="", shape=picked, lasts=origin, **marked)
    places = (f"(id{at} + is_negative(id{at}) * size{at}) * step{at}" for at in range(len(axes)))
    code += f"picks = picks && lasts[{' + '.join(places)}] == index / inner % count;\n"
    inputs |= {f"step{at}": np.int64(step) for at, step in enumerate(lasts.strides)}
    rest = [size for axis, size in enumerate(y.shape) if axis not in axes]
    inner = math.prod(rest[len(rest) - spread[0].ndim + indices[0].ndim :])
    return code, inputs | {
        "lasts": origin,
        "inner": np.int64(inner),
        "count": np.int64(math.prod(picked)),
    }


@kernel(dtypes=REAL)
def put_at(
    go: Launcher, x: View, indices: Sequence[View], value: View, axes: Sequence[int], adds: bool
) -> None:
    if value.dtype is not x.dtype:
        raise UnsupportedError("The body converts the values.")
    with _sums(go) if adds else contextlib.nullcontext(go.outputs[0]) as y:
        copy(go, y, x)
        start, spread = _spread(y, indices, axes)
        located = (
            _locate(y, axes, spread, True) if adds else _only_last(go, y, indices, axes, spread)
        )
        _scatter(go, start, value, start.shape, located, adds)


@kernel(dtypes=REAL)
def embedding(go: Launcher, x: View, weight: View, padding: int | None, _: bool) -> None:
    weight, skipped = resident(go, weight), None if padding is None else padding % weight.shape[0]
    start, spread = _spread(weight, [x], [0])
    _gather(go, go.outputs[0], start, _locate(weight, [0], spread, False, skipped))


def _add_in_order(go: Launcher, sums: View, ids: View, values: View, skipped: int | None) -> None:
    """Add each column of ``values`` to the rows of ``sums`` that ``ids`` name, in one thread."""
    code = """for (Index at = 0; at < count; ++at) {
const Index id = ids[at * id_step];
if ((!skips || id != skipped) && faults.is_in_range(id, 0, rows)) {
sums[id * sum_step] += widen(values[at * value_step]);
}}"""
    apply(
        go,
        "add_in_order",
        [],
        code,
        shape=sums.shape[1:],
        sums=Pointer(sums.select(0)),
        ids=Pointer(ids.select(0)),
        values=Pointer(values.select(0)),
        sum_step=np.int64(sums.strides[0]),
        id_step=np.int64(ids.strides[0]),
        value_step=np.int64(values.strides[0]),
        count=np.int64(ids.shape[0]),
        rows=np.int64(sums.shape[0]),
        skips=np.bool_(skipped is not None),
        skipped=np.int64(skipped or 0),
    )


@kernel(dtypes=REAL)
def embedding_grad(go: Launcher, dy: View, x: View, like: View, padding: int | None) -> None:
    with _sums(go) as table:
        fill(go, table, 0)
        start, spread = _spread(table, [x], [0])
        skipped = None if padding is None else padding % table.shape[0]
        if is_deterministic():
            rows = dense(go, dy).reshape(-1, table.shape[1])
            _add_in_order(go, table, dense(go, x).reshape(-1, 1), rows, skipped)
        else:
            _scatter(go, start, dy, dy.shape, _locate(table, [0], spread, False, skipped), True)


def _first_class(x: View) -> View:
    return x.select(*[_ALL] * (x.ndim - 1), 0)


@kernel(dtypes=REAL)
def pick_class(go: Launcher, x: View, label: View, ignored: int) -> None:
    x = resident(go, x)
    _gather(go, go.outputs[0], _first_class(x), _locate(x, [-1], [label], False, ignored))


@kernel(dtypes=REAL)
def place_class(go: Launcher, x: View, label: View, like: View, ignored: int) -> None:
    fill(go, y := go.outputs[0], 0)
    _scatter(go, _first_class(y), x, label.shape, _locate(y, [-1], [label], False, ignored), False)


@kernel(dtypes=REAL)
def unpool(go: Launcher, values: View, indices: View, like: View) -> None:
    with _sums(go) as sums:
        fill(go, sums, 0)
        planes = sums.reshape(*sums.shape[:2], math.prod(sums.shape[2:]))
        start = planes.select(_ALL, _ALL, 0, *[None] * (indices.ndim - 2))
        if is_deterministic():
            count = math.prod(sums.shape[:2])
            table, ids, terms = (
                dense(go, x).reshape(count, -1).transposed() for x in (sums, indices, values)
            )
            _add_in_order(go, table, ids, terms, -1)
        else:
            located = _locate(planes, [2], [indices], False, -1)
            _scatter(go, start, values, indices.shape, located, True)


@kernel()
def one_hot(go: Launcher, x: View, classes: int) -> None:
    results = [(go.outputs[0], "faults.is_in_range(id, 0, classes) && id == column")]
    ids = x.select(*[_ALL] * x.ndim, None)
    apply(go, "one_hot", results, id=ids, column=Coordinate(-1), classes=np.int64(classes))
