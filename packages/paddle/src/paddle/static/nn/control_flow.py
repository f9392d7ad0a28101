"""Branches, loops, assertions, and gradients that the user writes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from paddle import _lazy
from sampan import static
from sampan.core import DType, Tensor, no_grad, ops
from sampan.core.arguments import as_list
from sampan.core.dispatch.op import composite
from sampan.core.dispatch.shape_inference import product
from sampan.static import printing
from sampan.static.ir.assertions import CHECK_TOKEN, check, new_token
from sampan.static.static_mode import operator


def Assert(
    cond: Tensor, data: Sequence[Tensor] | None = None, summarize: int = 20, name: str | None = None
) -> None:
    """Print ``summarize`` elements of each of ``data`` and raise ValueError, unless ``cond``."""
    if not isinstance(cond, Tensor) or cond.dtype is not DType.BOOL:
        raise TypeError(f"Assert: cond is {cond!r}, but must be a bool tensor.")

    def show() -> None:
        for x in as_list(data):
            printing.show(x, printing.Style(name=x.name, elements=summarize))

    with operator("assert"):
        if abs(product(cond._shape)) != 1:
            fails, reason = ops.full([], True, DType.BOOL), f"has shape {cond.shape}, not [1]"
        else:
            fails, reason = ~cond.reshape([]), "is false"
            if data:
                static.cond(fails, show)
        error = ValueError(f"{name or 'Assert'}: the condition {cond.name} {reason}.")
        check(new_token(CHECK_TOKEN), fails, error)


@composite(infer=lambda values, *_: list(values), constants=["values"])
def static_pylayer_op(
    values: Sequence[Tensor], inputs: Sequence[Tensor], backward: Callable[..., Any]
) -> list[Tensor]:
    """Return ``values``, whose gradients ``backward`` turns into those of ``inputs``."""
    return [ops.clone(x) for x in values]


@static_pylayer_op.gradient("inputs")
def _(grad: list[Tensor], like_inputs: list[Tensor], backward: Callable[..., Any]) -> list[Tensor]:
    if len(grads := as_list(backward(*grad))) != (count := len(like_inputs)):
        raise ValueError(f"static_pylayer: there are {len(grads)} gradients for {count} inputs.")
    return grads


def static_pylayer(
    forward_fn: Callable[..., Any],
    inputs: Sequence[Any],
    backward_fn: Callable[..., Any] | None = None,
    name: str | None = None,
) -> Any:
    """Return ``forward_fn(*inputs)``. ``backward_fn`` maps its gradients to those of the inputs.

    Without that function, no gradient passes.
    """
    if not isinstance(inputs, (list, tuple)):
        raise TypeError(f"static_pylayer: inputs must be a list, not {type(inputs).__name__}.")
    with no_grad():
        returned = forward_fn(*inputs)
    if returned is None:
        return None
    if backward_fn is None:
        results = [x.detach() for x in as_list(returned)]
    else:
        tensors = [x for x in inputs if isinstance(x, Tensor)]
        results = static_pylayer_op(as_list(returned), tensors, backward_fn)
    return results[0] if isinstance(returned, Tensor) else type(returned)(results)


__getattr__, __dir__ = _lazy.attach(
    __name__, dict.fromkeys(["Switch", "While"], "paddle.fluid.layers")
)
