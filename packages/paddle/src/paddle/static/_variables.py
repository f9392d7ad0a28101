"""The functions of `paddle.static` that make or observe a variable."""

from __future__ import annotations

from typing import Any

from paddle.tensor import fill_constant
from sampan.core import Tensor, ops, state, unique_name
from sampan.core.arguments import IntsLike
from sampan.core.dtypes import DTypeLike
from sampan.core.ops.subscript import with_item
from sampan.nn.accuracy import top_k_hits
from sampan.static import printing
from sampan.static.static_mode import operator

__all__ = ["Print", "accuracy", "create_global_var"]


def create_global_var(
    shape: IntsLike,
    value: float,
    dtype: DTypeLike,
    persistable: bool = False,
    force_cpu: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return a variable that the startup program fills with ``value``.

    It keeps its elements between runs, whatever the hints ``persistable`` and ``force_cpu`` say.
    """
    name = name or unique_name.generate("_generated_var")
    return state.new_state(name, lambda: fill_constant(shape, dtype, value))


def accuracy(
    input: Tensor,
    label: Tensor,
    k: int = 1,
    correct: Tensor | None = None,
    total: Tensor | None = None,
) -> Tensor:
    """Return the share of rows of ``input`` whose ``label`` is among the ``k`` highest scores.

    ``correct`` and ``total``, if given, receive the numbers of those rows and of all rows.
    """
    with operator("accuracy"):
        hits = top_k_hits(input, label, k)
        for target, counted in [(correct, hits), (total, ops.ones_like(hits))]:
            if target is not None:
                count = counted.sum().astype(target.dtype)
                ops.assign(count.reshape([1] if target.ndim else []), target)
        return hits.astype("float32").mean()


def Print(
    input: Tensor,
    first_n: int = -1,
    message: str | None = None,
    summarize: int = 20,
    print_tensor_name: bool = True,
    print_tensor_type: bool = True,
    print_tensor_shape: bool = True,
    print_tensor_layout: bool = True,
    print_tensor_lod: bool = True,
    print_phase: str = "both",
) -> Tensor:
    """Print ``summarize`` elements of ``input`` in the ``first_n`` runs, where -1 means all.

    The result equals ``input``. Its gradient is printed too, unless ``print_phase`` is "forward".
    Layouts and sequence offsets are not part of a running tensor, so they are never printed.
    """
    if print_phase.lower() not in ("forward", "backward", "both"):
        raise ValueError(
            f"Print: print_phase is {print_phase!r}, but must be 'forward', 'backward' or 'both'."
        )
    style = printing.Style(
        message or "",
        input.name if print_tensor_name else "",
        print_tensor_shape,
        print_tensor_type,
        summarize,
        first_n,
    )
    with operator("print"):
        if print_phase.lower() != "backward":
            printing.show(input, style)
        return input if print_phase.lower() == "forward" else printing.show_gradient(input, style)


def setitem(x: Tensor, index: Any, value: Any) -> Tensor:
    """Return a copy of ``x`` after ``x[index] = value``."""
    return with_item(x, index, value)
