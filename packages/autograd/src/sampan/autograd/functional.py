"""Whole derivatives, and their products with vectors, from repeated backward passes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from sampan.autograd.engine import Tensors, as_tensors, grad
from sampan.core import Tensor, enable_grad, ops

Function = Callable[..., Any]
_Blocks = list[list[Any]]


def _tracked(caller: str, xs: Tensors) -> list[Tensor]:
    """Return an independent variable for each of ``xs``, even for one that is given twice."""
    tensors = as_tensors(caller, "xs", xs)
    return [x.detach().requires_grad_() if x.stop_gradient else ops.clone(x) for x in tensors]


def _like(given: Any, items: Sequence[Any]) -> Any:
    return tuple(items) if isinstance(given, (list, tuple)) else items[0]


def _or_zeros(grads: list[Any], xs: Sequence[Tensor]) -> list[Tensor]:
    return [ops.zeros_like(x) if g is None else g for g, x in zip(grads, xs, strict=True)]


def _require_used(caller: str, grads: Sequence[Tensor | None], allow_unused: bool) -> None:
    for position, gradient in enumerate(grads):
        if gradient is None and not allow_unused:
            raise ValueError(
                f"{caller}: the outputs do not depend on input {position}. Pass allow_unused=True "
                "to get None for it."
            )


def _blocks(y: Tensor, xs: list[Tensor], batched: bool, create_graph: bool) -> list[Any]:
    """Return dy/dx for each x as [outputs, *x.shape], or None if it is unused.

    Samples are independent, so one pass serves a whole batch, and outputs counts one sample's.
    """
    columns = y.reshape([len(y) if batched else 1, math.prod(y.shape[batched:])])
    rows = [
        grad(column, xs, retain_graph=True, create_graph=create_graph, allow_unused=True)
        for column in columns.unbind(1)
    ]
    if not rows:
        return [ops.zeros([0, *x.shape], x.dtype) for x in xs]
    return [None if parts[0] is None else ops.stack(parts) for parts in zip(*rows, strict=True)]


def _require_batch(caller: str, tensors: Sequence[Tensor]) -> None:
    if any(t.ndim == 0 for t in tensors) or len({len(t) for t in tensors}) > 1:
        shapes = [tensor.shape for tensor in tensors]
        raise ValueError(f"{caller}: the shapes {shapes} must all start with one batch size.")


def _require_scalar(caller: str, y: Any, batched: bool) -> None:
    if not isinstance(y, Tensor) or math.prod(y.shape[batched:]) != 1:
        found = f"has shape {y.shape}" if isinstance(y, Tensor) else f"is a {type(y).__name__}"
        each = " for each sample" if batched else ""
        raise ValueError(f"{caller}: the output {found}, but must be one number{each}.")


def _of_function(
    caller: str, func: Function, inputs: Tensors, create_graph: bool, allow_unused: bool
) -> Any:
    batched, is_second = caller.startswith("batch_"), caller.endswith("hessian")
    with enable_grad():
        xs = _tracked(caller, inputs)
        output = func(*xs)
        ys = as_tensors(caller, "the result of func", output)
        if batched:
            _require_batch(caller, xs + ys)
        if is_second:
            _require_scalar(caller, output, batched)
            firsts = grad(ys, xs, create_graph=True, allow_unused=True)
            _require_used(caller, firsts, allow_unused)
            ys = _or_zeros(firsts, xs)
        table: _Blocks = [_blocks(y, xs, batched, create_graph) for y in ys]
        for row in table:
            _require_used(caller, row, allow_unused or is_second)
        if is_second and not allow_unused:
            table = [
                [
                    _zero_block(y, x, batched) if b is None else b
                    for b, x in zip(row, xs, strict=True)
                ]
                for row, y in zip(table, ys, strict=True)
            ]
        flat = [[b if b is None else b.unsqueeze(-1).flatten(1) for b in row] for row in table]
    rows = [row[0] if len(row) == 1 else tuple(row) for row in flat]
    return rows[0] if len(rows) == 1 else tuple(rows)


def _zero_block(y: Tensor, x: Tensor, batched: bool) -> Tensor:
    return ops.zeros([math.prod(y.shape[batched:]), *x.shape], x.dtype)


def _of_tensors(caller: str, ys: Tensors, xs: Tensors, batch_axis: int | None = None) -> Any:
    if batch_axis not in (None, 0):
        raise ValueError(f"{caller}: batch_axis is {batch_axis}, but must be None or 0.")
    batched = batch_axis is not None
    outputs, inputs = as_tensors(caller, "ys", ys), as_tensors(caller, "xs", xs)
    if batched:
        _require_batch(caller, outputs + inputs)

    def shaped(block: Tensor | None, y: Tensor, x: Tensor) -> Tensor:
        block = _zero_block(y, x, batched) if block is None else block
        block = block.swapaxes(0, 1) if batched else block
        return block.reshape([*y.shape, *x.shape[batched:]])

    with enable_grad():
        rows = [zip(_blocks(y, inputs, batched, True), inputs, strict=True) for y in outputs]
        pairs = zip(rows, outputs, strict=True)
        return _like(ys, [_like(xs, [shaped(b, y, x) for b, x in row]) for row, y in pairs])


def _jacobian_of_function(
    func: Function, inputs: Tensors, create_graph: bool = False, allow_unused: bool = False
) -> Any:
    return _of_function("jacobian", func, inputs, create_graph, allow_unused)


def _hessian_of_function(
    func: Function, inputs: Tensors, create_graph: bool = False, allow_unused: bool = False
) -> Any:
    return _of_function("hessian", func, inputs, create_graph, allow_unused)


def _hessian_of_tensors(ys: Tensor, xs: Tensors, batch_axis: int | None = None) -> Any:
    _require_scalar("hessian", ys, batch_axis is not None)
    inputs = as_tensors("hessian", "xs", xs)
    firsts = _or_zeros(grad(ys, inputs, create_graph=True, allow_unused=True), inputs)
    return _of_tensors("hessian", _like(xs, firsts), xs, batch_axis)


def _takes_function(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    return callable(args[0]) if args else "func" in kwargs


def jacobian(*args: Any, **kwargs: Any) -> Any:
    """Return the derivative of every output with respect to every input.

    ``jacobian(ys, xs, batch_axis=None)`` gives tensors of shape ``y.shape + x.shape``, with the
    batch axis once. ``jacobian(func, inputs, create_graph=False, allow_unused=False)`` gives
    matrices of shape ``[y.size, x.size]``. Several outputs or inputs give tuples, by output first.
    """
    if _takes_function(args, kwargs):
        return _jacobian_of_function(*args, **kwargs)
    return _of_tensors("jacobian", *args, **kwargs)


def hessian(*args: Any, **kwargs: Any) -> Any:
    """Return the second derivatives of one number. It takes either form of `jacobian`."""
    form = _hessian_of_function if _takes_function(args, kwargs) else _hessian_of_tensors
    return form(*args, **kwargs)


def batch_jacobian(
    func: Function, inputs: Tensors, create_graph: bool = False, allow_unused: bool = False
) -> Any:
    """Return the Jacobians of independent samples side by side: [outputs, batch * inputs]."""
    return _of_function("batch_jacobian", func, inputs, create_graph, allow_unused)


def batch_hessian(
    func: Function, inputs: Tensors, create_graph: bool = False, allow_unused: bool = False
) -> Any:
    """Return the Hessians of independent samples side by side: [inputs, batch * inputs]."""
    return _of_function("batch_hessian", func, inputs, create_graph, allow_unused)


@enable_grad()
def vjp(func: Function, xs: Tensors, v: Tensors | None = None) -> tuple[Any, Any]:
    """Return ``func(*xs)``, and ``v`` (ones by default) times its Jacobian."""
    inputs = _tracked("vjp", xs)
    output = func(*inputs)
    products = grad(output, inputs, v, create_graph=True, allow_unused=True)
    return output, _like(xs, _or_zeros(products, inputs))


@enable_grad()
def jvp(func: Function, xs: Tensors, v: Tensors | None = None) -> tuple[Any, Any]:
    """Return ``func(*xs)``, and its Jacobian times ``v`` (ones by default)."""
    inputs = _tracked("jvp", xs)
    output = func(*inputs)
    # The backward pass is linear in its seeds, and its own gradient is the forward product.
    seeds = [ops.zeros_like(y).requires_grad_() for y in as_tensors("jvp", "the output", output)]
    pulled = _or_zeros(grad(output, inputs, seeds, create_graph=True, allow_unused=True), inputs)
    products = grad(pulled, seeds, v, create_graph=True, allow_unused=True)
    return output, _like(output, _or_zeros(products, seeds))


@enable_grad()
def vhp(
    func: Function,
    inputs: Tensors,
    v: Tensors | None = None,
    create_graph: bool = False,
    allow_unused: bool = False,
) -> tuple[Tensor, tuple[Tensor | None, ...]]:
    """Return the number ``func(*inputs)``, and ``v`` (ones by default) times its Hessian."""
    xs = _tracked("vhp", inputs)
    output = func(*xs)
    _require_scalar("vhp", output, batched=False)
    firsts = grad(output, xs, create_graph=True, allow_unused=True)
    _require_used("vhp", firsts, allow_unused)
    seconds = grad(_or_zeros(firsts, xs), xs, v, create_graph=create_graph, allow_unused=True)
    pairs = zip(firsts, _or_zeros(seconds, xs), strict=True)
    products = tuple(None if first is None else product for first, product in pairs)
    return output if create_graph else output.detach(), products
