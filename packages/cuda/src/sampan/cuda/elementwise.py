"""Generates elementwise kernels from C++ expressions, for operands of any strides.

A kernel's source depends on its expressions, its dtypes and which operands are single numbers, but
not on sizes or values. So a model compiles a few dozen.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from sampan.core.dtypes import DType, as_dtype
from sampan.core.tensor import from_array
from sampan.cuda import nvrtc
from sampan.cuda.launcher import Launcher, Scalar, divisor
from sampan.cuda.nvrtc import C_TYPES
from sampan.cuda.views import WIDEST_ACCESS, View, merge_axes

# How many axes there may be beside the last, in the usual kernel and in the one for any tensor.
_RANKS = 3, 8

_BITS = {1: DType.UINT8, 2: DType.INT16, 4: DType.INT32, 8: DType.INT64}


class Pointer(NamedTuple):
    """An operand of which the code gets each element's address, to read or write near it."""

    view: View


class Coordinate(NamedTuple):
    """Stands for each element's position along an axis, which spares the code a division."""

    axis: int


Input: TypeAlias = "View | Pointer | Coordinate | np.generic"


def wide_dtype(dtype: DType) -> DType:
    """Return the dtype that kernels compute on such elements in."""
    return DType.FLOAT32 if dtype.is_half or dtype.is_float8 else dtype


def number(value: object, dtype: DType) -> np.generic:
    """Return a constant that meets elements of ``dtype``."""
    with np.errstate(all="ignore"):
        scalar: np.generic = np.asarray(value).astype(wide_dtype(dtype).numpy).flat[0]
    return scalar


@functools.lru_cache(maxsize=4096)
def _source(
    name: str,
    inputs: tuple[tuple[str, str, DType], ...],
    outputs: tuple[tuple[str, DType], ...],
    setup: str,
    code: str,
    pack: int,
    rank: int,
) -> str:
    parameters, before, each, after = ["Space space", "Faults faults"], [], [], []
    for label, kind, dtype in inputs:
        struct = "Scalar" if kind == "scalar" else "Operand"
        parameters.append(f"{struct}<{C_TYPES[dtype]}> given_{label}")
        if kind == "scalar":
            before.append(f"const auto {label} = given_{label}.get();")
        elif kind == "coordinate":
            before.append(f"const Index first_{label} = given_{label}.offset_of(at);")
            each.append(f"const Index {label} = first_{label} + k * given_{label}.step;")
        elif kind == "pointer":
            before.append(f"auto* const first_{label} = given_{label}.address(at);")
            each.append(f"auto* const {label} = first_{label} + k * given_{label}.step;")
        else:
            before.append(f"const auto pack_{label} = given_{label}.load(at);")
            each.append(f"const auto {label} = widen(pack_{label}.of[k]);")
    each.append(code)
    for at, (expression, dtype) in enumerate(outputs):
        parameters.append(f"Operand<{C_TYPES[dtype]}> output{at}")
        before.append(f"Pack<{C_TYPES[dtype]}, kPack> result{at}{{}};")
        each.append(f"result{at}.of[k] = narrow<{C_TYPES[dtype]}>({expression});")
        after.append(f"output{at}.store(at, result{at});")
    lines = [
        f"KERNEL {name}({', '.join(parameters)}) {{",
        "if (thread_number() >= space.packs) return;",
        "const Position at = space.locate(thread_number());",
        *before,
        setup,
        "UNROLL for (int k = 0; k < kPack; ++k) {",
        "if (k >= at.width) continue;",
        "[[maybe_unused]] const Index index = at.index + k;",
        *each,
        "}",
        *after,
        "}",
    ]
    return nvrtc.source("map.h", kPack=pack, kRank=rank) + "\n".join(lines) + "\n"


def apply(
    go: Launcher,
    name: str,
    results: Sequence[tuple[View, str]],
    code: str = "",
    *,
    setup: str = "",
    shape: Sequence[int] | None = None,
    **inputs: Input,
) -> None:
    """Launch a kernel that writes each expression of ``results`` to its view.

    The expressions, and the statements ``code`` before them, see each input's element by its name,
    with half precision as float. They also see ``index``, the position in row-major order, and
    ``faults``. ``setup`` runs once in a thread, and sees the inputs that are single numbers.
    The inputs are broadcast to ``shape``, by default that of the results.
    """
    shape = results[0][0].shape if shape is None else shape
    if not math.prod(shape):
        return
    kinds, given = [], list[View | Scalar]()
    for label, each in inputs.items():
        if isinstance(each, Pointer):
            kinds.append((label, "pointer", each.view.dtype))
            given.append(each.view)
        elif isinstance(each, Coordinate):
            kinds.append((label, "coordinate", DType.UINT8))
            unit = [int(axis == each.axis % len(shape)) for axis in range(len(shape))]
            given.append(go.stream.laid_out(shape, unit))  # Only its strides are used.
        elif isinstance(each, View) and not each.is_scalar:
            kinds.append((label, "array", each.dtype))
            given.append(each)
        else:
            kinds.append((label, "scalar", as_dtype(each.dtype)))
            given.append(Scalar(each))
    given += [view for view, _ in results]
    arrays = [each.broadcast_to(shape) for each in given if isinstance(each, View)]
    *outer, (columns, steps) = merge_axes(shape, *(x.strides for x in arrays)) or [
        (1, (1,) * len(arrays))
    ]
    outer.reverse()
    rank = next(each for each in _RANKS if len(outer) <= each)
    pack = 8 if all(x.dtype.itemsize <= 2 for x in arrays) else 4

    def operand(at: int, x: View) -> tuple[object, ...]:
        strides, width = (
            [each[at] for _, each in outer],
            min(pack * x.dtype.itemsize, WIDEST_ACCESS),
        )
        alignment = math.gcd(x.alignment, *(step * x.dtype.itemsize for step in strides))
        is_packed = steps[at] == 1 and alignment >= width
        return x, is_packed, steps[at], strides, [0] * (rank - len(outer))

    operands = map(operand, range(len(arrays)), arrays)
    per_row = -(-columns // pack)
    packs = per_row * math.prod(size for size, _ in outer)
    sizes = [divisor(size) for size, _ in outer] + [divisor(1)] * (rank - len(outer))
    outputs = tuple((expression, view.dtype) for view, expression in results)
    go.launch_threads(
        _source(f"map_{name}", tuple(kinds), outputs, setup, code, pack, rank),
        f"map_{name}",
        packs,
        (packs, columns, divisor(per_row), len(outer), sizes),
        go.faults,
        *(each if isinstance(each, Scalar) else next(operands) for each in given),
    )


def as_bits(x: View) -> View:
    """Return ``x`` as integers of its width, so that one kernel moves every dtype."""
    return x._replace(dtype=_BITS[x.dtype.itemsize])


def copy(go: Launcher, target: View, source: View) -> None:
    """Broadcast ``source`` into ``target``, which may have another dtype."""
    if target.dtype is source.dtype:
        target, source = as_bits(target), as_bits(source)
    apply(go, "copy", [(target, "x")], x=source)


def copy_each(go: Launcher, pairs: Sequence[tuple[View, View]]) -> None:
    """Copy each source to the target before it, which has its dtype. Like shapes share a launch."""
    by_shape: dict[tuple[int, ...], list[tuple[View, View]]] = {}
    for target, source in pairs:
        by_shape.setdefault(target.shape, []).append((as_bits(target), as_bits(source)))
    for alike in by_shape.values():
        for start in range(0, len(alike), 8):
            if len(some := alike[start : start + 8]) == 1:
                copy(go, *some[0])
                continue
            results = [(target, f"x{at}") for at, (target, _) in enumerate(some)]
            apply(go, "copy", results, **{f"x{at}": x for at, (_, x) in enumerate(some)})  # type: ignore[arg-type]


def bits_of(value: object, dtype: DType) -> np.generic:
    """Return a constant of ``dtype`` as `as_bits` has its elements."""
    with np.errstate(all="ignore"):
        element = from_array(np.asarray(value), dtype)._array()
    bits: np.generic = element.view(_BITS[dtype.itemsize].numpy).flat[0]
    return bits


def fill(go: Launcher, target: View, value: object) -> None:
    """Set every element of ``target``."""
    apply(go, "copy", [(as_bits(target), "x")], x=bits_of(value, target.dtype))


def dense(go: Launcher, x: View, dtype: DType | None = None, alignment: int = 1) -> View:
    """Return ``x`` in row-major order on the device, which is a copy only if it must be."""
    if x.is_dense and dtype in (None, x.dtype) and x.alignment >= alignment:
        return x.reshape(*x.shape)
    copy(go, target := go.scratch(x.shape, dtype or x.dtype), x)
    return target


def dense_floats(go: Launcher, x: View | None) -> View | None:
    """Return a vector of parameters as the norms take it, if there is one."""
    return None if x is None else dense(go, x, DType.FLOAT32, WIDEST_ACCESS)


def resident(go: Launcher, x: View) -> View:
    """Return ``x`` on the device, with any strides."""
    return dense(go, x) if x.is_on_host else x
