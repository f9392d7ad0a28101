"""Copies, slices, joins and splits."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence

import numpy as np

from sampan.cuda.backend import STORED, kernel
from sampan.cuda.elementwise import (
    Coordinate,
    Input,
    Pointer,
    apply,
    as_bits,
    bits_of,
    copy,
    copy_each,
    fill,
    resident,
)
from sampan.cuda.launcher import Launcher
from sampan.cuda.library import UnsupportedError
from sampan.cuda.views import View

_Numbers = Sequence[int]


@kernel("clone", "cast", "expand", dtypes=STORED)
def clone(go: Launcher, x: View, *_: object) -> None:
    copy(go, go.outputs[0], x)


@kernel("reshape", "reshape_like", "flatten", "squeeze", "unsqueeze", dtypes=STORED)
def reshape(go: Launcher, x: View, *_: object) -> None:
    """The view kernel leaves to this one what no strides can express."""
    copy(go, go.outputs[0].reshape(*x.shape), x)


def _apart(go: Launcher, value: View) -> View:
    """Return a source that no write to another input can change."""
    if not go.inputs_may_overlap:
        return value
    copy(go, held := go.scratch(value.shape, value.dtype), value)
    return held


@kernel(dtypes=STORED)
def overwrite(go: Launcher, target: View, value: View) -> None:
    copy(go, target, _apart(go, value))


@kernel(dtypes=STORED)
def accumulate(go: Launcher, total: View, addend: View) -> None:
    if total.dtype is not addend.dtype:
        raise UnsupportedError("The body promotes.")
    apply(go, "accumulate", [(total, "total + addend")], total=total, addend=addend)


def _parts(whole: View, parts: Sequence[View], axis: int) -> list[View]:
    sizes = [part.shape[axis] for part in parts]
    starts = itertools.accumulate(sizes, initial=0)
    return [whole.narrow(axis, start, size) for start, size in zip(starts, sizes, strict=False)]


@kernel(dtypes=STORED)
def concat(go: Launcher, x: Sequence[View], axis: int) -> None:
    if any(part.dtype is not go.outputs[0].dtype for part in x):
        raise UnsupportedError("A number was too large for the dtype of the others.")
    copy_each(go, list(zip(_parts(go.outputs[0], x, axis), x, strict=True)))


@kernel("split", "split_like", dtypes=STORED)
def split(go: Launcher, x: View, _: object, axis: int) -> None:
    copy_each(go, list(zip(go.outputs, _parts(x, go.outputs, axis), strict=True)))


def _window(x: View, starts: _Numbers, stops: _Numbers, steps: _Numbers) -> View:
    bounds = zip(starts, stops, steps, strict=True)
    return x.select(*(slice(start, stop, step) if step else start for start, stop, step in bounds))


def _embed(go: Launcher, x: View, starts: _Numbers, value: float) -> None:
    """Write ``x`` to the output from ``starts`` on, and ``value`` around it, in one launch."""
    (y,), x = go.outputs, resident(go, x)
    tests, inputs = ["true"], dict[str, Input](around=bits_of(value, y.dtype))
    for axis, (start, size) in enumerate(zip(starts, x.shape, strict=True)):
        if size != y.shape[axis]:
            at = len(tests)
            tests.append(f"place{at} >= first{at} && place{at} < end{at}")
            inputs[f"place{at}"] = Coordinate(axis)
            inputs |= {f"first{at}": np.int64(start), f"end{at}": np.int64(start + size)}
    before = sum(map(operator.mul, starts, x.strides)) * x.dtype.itemsize
    inputs["x"] = Pointer(
        as_bits(x).laid_out(y.shape, x.strides)._replace(offset=x.offset - before)
    )
    results = [(as_bits(y), f"{' && '.join(tests)} ? *x : around")]
    apply(go, "embed", results, "", setup="", shape=None, **inputs)


@kernel(dtypes=STORED)
def slice_grad(
    go: Launcher, part: View, like: View, starts: _Numbers, stops: _Numbers, steps: _Numbers
) -> None:
    if not {*steps} <= {0, 1}:
        fill(go, go.outputs[0], 0)
        copy(go, _window(go.outputs[0], starts, stops, steps), part)
        return
    bounds = zip(like.shape, starts, steps, strict=True)
    firsts = [range(size)[start:].start if step else start % size for size, start, step in bounds]
    _embed(go, part.select(*(slice(None) if step else None for step in steps)), firsts, 0)


@kernel(dtypes=STORED)
def set_slice(go: Launcher, x: View, value: View, *bounds: _Numbers) -> None:
    copy(go, go.outputs[0], x)
    copy(go, _window(go.outputs[0], *bounds), value)


@kernel(dtypes=STORED)
def pad(go: Launcher, x: View, before: _Numbers, after: _Numbers, value: float) -> None:
    _embed(go, x, before, value)


def _triangle(go: Launcher, x: View, diagonal: int, side: int) -> None:
    apply(
        go,
        "triangle",
        [(as_bits(go.outputs[0]), "(column - row - reach) * side >= 0 ? x : 0")],
        x=as_bits(x),
        row=Coordinate(-2),
        column=Coordinate(-1),
        reach=np.int64(min(max(diagonal, -x.shape[-2]), x.shape[-1])),
        side=np.int64(side),
    )


@kernel(dtypes=STORED)
def tril(go: Launcher, x: View, diagonal: int) -> None:
    _triangle(go, x, diagonal, -1)


@kernel(dtypes=STORED)
def triu(go: Launcher, x: View, diagonal: int) -> None:
    _triangle(go, x, diagonal, 1)
