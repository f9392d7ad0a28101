"""Prints tensors while a graph runs."""

from __future__ import annotations

from typing import Any, NamedTuple

from sampan.core import Tensor
from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import same_as_first
from sampan.core.dispatch.traits import Trait
from sampan.static.ir.assertions import new_token

__all__ = ["Style", "show", "show_gradient"]


class Style(NamedTuple):
    """What to print. A negative number of ``elements`` or of ``times`` has no limit."""

    message: str = ""
    name: str = ""
    shape: bool = True
    dtype: bool = True
    elements: int = 20
    times: int = -1


# Changing `count` is also what keeps this op in a graph that does not use it.
@op(infer=lambda *_: [], mutates=["count"], traits=Trait.REPORTS)
def print_tensor_op(xp: Xp, x: Array, count: Array, style: tuple[Any, ...]) -> None:
    chosen = Style(*style)
    count += 1
    if 0 <= chosen.times < count:
        return
    elements = x.reshape(-1)[: None if chosen.elements < 0 else chosen.elements]
    lines = [
        chosen.name and f"Variable: {chosen.name}",
        chosen.message and f"  - message: {chosen.message}",
        chosen.shape and f"  - shape: {list(x.shape)}",
        chosen.dtype and f"  - dtype: {x.dtype}",
        f"  - data: [{' '.join(map(str, elements))}]",
    ]
    print(*filter(None, lines), sep="\n", flush=True)


@op(infer=same_as_first, traits=Trait.IDENTITY)
def watch_gradient_op(xp: Xp, x: Array, count: Array, style: tuple[Any, ...]) -> Array:
    return x.copy()


@watch_gradient_op.gradient("x")
def _(grad: Tensor, count: Tensor, style: tuple[Any, ...]) -> Tensor:
    print_tensor_op(grad, count, style)
    return grad


def show(x: Tensor, style: Style) -> None:
    """Print ``x`` each time it is computed."""
    print_tensor_op(x, new_token(), tuple(style))


def show_gradient(x: Tensor, style: Style) -> Tensor:
    """Return a copy of ``x`` that prints its gradient."""
    named = style._replace(name=style.name and f"{style.name}@GRAD")
    return watch_gradient_op(x, new_token(), tuple(named))
