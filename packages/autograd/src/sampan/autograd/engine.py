"""The backward pass over the tape: into each leaf's ``grad``, or returning the gradients."""

from __future__ import annotations

import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from sampan.autograd.hooks import Listener, listeners
from sampan.core import Tensor, no_grad, set_grad_enabled
from sampan.core.arguments import as_list
from sampan.core.dispatch.modes import overridable
from sampan.core.ops import ones_like, zeros_like
from sampan.core.ops.binary import accumulate
from sampan.core.ops.fused.elementwise import accumulate_map, sum_map_like
from sampan.core.ops.selected_rows import UnmergedRows, add_gradients, from_rows, merged
from sampan.core.tensor import CLEARED, method
from sampan.kernels import _native
from sampan.kernels._native import Node, Walk
from sampan.kernels.platform import at_fork

Edge = tuple[Node, int]
"""A tensor's place in the graph: its node, and which output of that node it is."""


def edge_of(tensor: Tensor) -> Edge:
    """Return the place of ``tensor`` in the graph."""
    return tensor._require_node(), tensor._output


def walk(
    seeds: Sequence[tuple[Edge, Tensor]],
    retain_graph: bool,
    relevant: set[Node] | None = None,
    targets: Collection[Node] = (),
    blocked: Collection[Edge] = (),
    last_uses: dict[Node, int] | None = None,
) -> Iterator[tuple[Node, list[Tensor | None]]]:
    """Yield nodes with the finished gradients of their outputs, newest node first.

    It yields leaves and nodes with hooks. Given ``relevant`` it keeps to those nodes, yields
    ``targets`` too, and passes no gradient over a ``blocked`` edge. A leaf in ``last_uses`` comes
    right after the node with that sequence number, instead of near the end.
    """
    stops = {*targets, *(node for node, _ in blocked)} if blocked else set(targets)
    walker = Walk(
        retain_graph, relevant, stops, last_uses or {}, accumulate, accumulate_map, sum_map_like
    )
    for edge, grad in seeds:
        walker.receive(*edge, grad)
    while stop := _advance(walker):
        node, grads = stop
        if node.op is None and (node.watchers is not None or relevant is not None):
            grads[0] = merged(grads[0])
        # As in Paddle, a leaf's hooks see only what is about to be added to its `grad`.
        if node.watchers is not None and (relevant is None or node.op is not None):
            node.watchers.run_hooks(grads)
        yield stop
        if blocked:
            grads[:] = [None if (node, at) in blocked else each for at, each in enumerate(grads)]
        del stop, grads  # The walker frees each gradient as soon as it has been used.


def _advance(walker: Walk) -> tuple[Node, list[Any]] | None:
    try:
        return walker.advance()
    except RuntimeError as error:
        if walker.origin is not None and len(error.args) == 1:
            error.args = (f"{error}\n  The op was made at {walker.origin}.",)
        raise


Tensors = Tensor | Sequence[Tensor]

# Kernels release the GIL, so threads that add to one parameter's gradient must take turns.
_grad_lock = threading.RLock()
at_fork(
    before=_grad_lock.acquire,
    after_in_parent=_grad_lock.release,
    after_in_child=_grad_lock.release,
)


def as_tensors(caller: str, name: str, value: Any) -> list[Tensor]:
    """Return a list from a tensor, or from a list or tuple of at least one."""
    if isinstance(value, Tensor):
        return [value]
    items = as_list(value)
    if not items or not all(isinstance(item, Tensor) for item in items):
        raise TypeError(f"{caller}: {name} must be one or more Tensors, but is {value!r:.200}.")
    return items


def _takes_gradient(x: Tensor) -> bool:
    return not x.stop_gradient and x.dtype.is_differentiable


def _seeds(caller: str, outputs: list[Tensor], grads: Any) -> list[tuple[Edge, Tensor]]:
    return [(edge_of(output), seed) for output, seed in seed_gradients(caller, outputs, grads)]


def seed_gradients(caller: str, outputs: list[Tensor], grads: Any) -> list[tuple[Tensor, Tensor]]:
    """Return each output that takes a gradient, with the one that a backward pass starts from."""
    if grads is None:
        grads = [None] * len(outputs)
    elif not isinstance(grads, (list, tuple)):
        grads = [grads]
    if len(grads) != len(outputs):
        raise ValueError(f"{caller}: there are {len(outputs)} outputs but {len(grads)} gradients.")
    seeds = []
    for position, (output, seed) in enumerate(zip(outputs, grads, strict=True)):
        if seed is None:
            seed = ones_like(output)
        elif not isinstance(seed, Tensor):
            raise TypeError(f"{caller}: a gradient must be a Tensor, not {type(seed).__name__}.")
        elif seed._shape != output._shape:
            raise ValueError(
                f"{caller}: output {position} has shape {output.shape}, but its gradient has shape "
                f"{seed.shape}."
            )
        if _takes_gradient(output):
            is_alike = seed._dtype_code == output._dtype_code
            seeds.append((output, seed if is_alike else seed.astype(output.dtype)))
    return seeds


def _take(grads: list[Any], output: int) -> Tensor:
    """Move a gradient out of ``grads``, copying it only if something else still sees its memory."""
    if (rows := grads[output]._rows) is not None:
        grads[output], rows = rows.values, rows._replace(values=None)
        rows = rows._replace(values=_take(grads, output))
        # The caller may refill its ids before they are used.
        return (
            from_rows(rows) if rows.is_merged else UnmergedRows(rows._replace(ids=rows.ids.clone()))
        )
    alias: Tensor = grads[output].detach()
    grads[output] = None
    return alias if alias._is_exclusive() else alias.clone()


def _own(grads: list[Any], position: int) -> Tensor | None:
    """Do `_take`, but keep a gradient's history, and its place in a graph."""
    if grads[position] is None:
        return None
    is_plain = grads[position].stop_gradient and grads[position]._is_initialized()
    result: Tensor = _take(grads, position) if is_plain else grads[position].clone()
    return result


def _accumulate_grad(slot: Node, grad: Tensor) -> None:
    total = slot.grad
    if total is None or total is CLEARED:
        slot.grad = grad
    elif total._rows or grad._rows:
        slot.grad = add_gradients(merged(total).astype(grad.dtype), merged(grad))
    elif total._shape != grad._shape:
        raise ValueError(
            f"backward: a gradient of shape {grad.shape} cannot be added to the stored one, of "
            f"shape {total.shape}. Call clear_gradient after changing a tensor's shape."
        )
    elif total.dtype is grad.dtype:
        accumulate(total, grad)
    else:
        slot.grad = total.astype(grad.dtype) + grad


def _run_backward(
    seeds: list[tuple[Edge, Tensor]],
    retain: bool,
    active: list[Listener],
    last_uses: dict[Node, int],
) -> None:
    for node, grads in walk(seeds, retain, last_uses=last_uses):
        if node.op is None:
            with _grad_lock:
                _accumulate_grad(node, _take(grads, 0))
            for listener in active:
                listener.gradient_stored(node, node in last_uses)


def backward(
    tensors: Tensors, grad_tensors: Tensors | None = None, retain_graph: bool = False
) -> None:
    """Add the gradients of ``tensors`` to the ``grad`` of every leaf that they depend on.

    ``grad_tensors`` weights each of them, by default with ones. What the graph saved is freed
    unless ``retain_graph`` is set.
    """
    with no_grad():
        seeds = _seeds("backward", as_tensors("backward", "tensors", tensors), grad_tensors)
        if not (active := listeners.alive()):
            _run_backward(seeds, bool(retain_graph), active, {})
            return
        with listeners.following(node for (node, _), _ in seeds) as last_uses:
            _run_backward(seeds, bool(retain_graph), active, last_uses)


def _backward(
    tensor: Tensor, grad_tensor: Tensor | None = None, retain_graph: bool = False
) -> None:
    """Add this tensor's gradient, weighted by ``grad_tensor``, to every leaf's ``grad``.

    Args:
        grad_tensor: The gradient that arrives at this tensor. By default it is all ones.
        retain_graph: Whether to keep the graph for another backward pass.

    >>> x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
    >>> (x * x).sum().backward()
    >>> x.grad.tolist()
    [2.0, 4.0]
    """
    backward(tensor, grad_tensor, retain_graph)


method(_backward, "backward")


@method
def gradient(tensor: Tensor) -> Any:
    """Return ``grad`` as a NumPy array, or None. A sparse one gives its values and its rows."""
    if (grad := tensor.grad) is None:
        return None
    return (grad.numpy(), grad._rows.ids.numpy()) if grad._rows else grad.numpy()


@overridable
def compute_gradients(
    outputs: list[Tensor], inputs: list[Tensor], grads: Any, stops: list[Tensor], retain: bool
) -> list[Tensor | None]:
    """Return the gradient of each input, or None. None passes through ``stops``."""
    blocked = set(map(edge_of, stops))
    wanted = [None if tensor.stop_gradient else edge_of(tensor) for tensor in inputs]
    targets = {edge[0] for edge in wanted if edge is not None}
    found: dict[Edge | None, Tensor | None] = {}
    seeds = _seeds("grad", outputs, grads)
    relevant = _native.nodes_between([node for (node, _), _ in seeds], targets)
    for node, finished in walk(seeds, retain, relevant, targets, blocked):
        if node in targets:
            found.update(((node, output), value) for output, value in enumerate(finished))
    return [_tied(found.get(edge), x) for edge, x in zip(wanted, inputs, strict=True)]


def _tied(gradient: Tensor | None, x: Tensor) -> Tensor | None:
    """Make a leaf get zeros from a pass over its gradient, even if that does not depend on it.

    Paddle's second-order ops give those, and programs add them up without checking for None.
    """
    if gradient is None or gradient.stop_gradient or gradient._rows or not x.is_leaf:
        return gradient

    def rule(node: Node, grads: list[Tensor], retain: bool) -> list[Tensor]:
        return [grads[0], zeros_like(grads[0])]

    tied: Tensor = _native.as_output(gradient, _native.connect(rule, [gradient, x], [gradient]), 0)
    return tied


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: Tensor | Iterable[Tensor] | None = None,
) -> list[Any]:
    """Return the gradient of ``outputs`` with respect to each of ``inputs``.

    With ``create_graph`` the results can be differentiated in turn, and the graph is retained
    unless ``retain_graph`` says otherwise. An input that the outputs do not depend on is an error,
    or with ``allow_unused`` gets None. No gradient flows through ``no_grad_vars``.
    """
    if not only_inputs:
        raise ValueError("grad: only_inputs=False is not supported. Use backward.")
    outputs, inputs = as_tensors("grad", "outputs", outputs), as_tensors("grad", "inputs", inputs)
    if len(outputs) > 1 and len(set(map(id, outputs))) < len(outputs):
        raise RuntimeError("grad: outputs holds a duplicate tensor, but each may appear only once.")
    stops = [no_grad_vars] if isinstance(no_grad_vars, Tensor) else list(no_grad_vars or ())
    stops = stops and as_tensors("grad", "no_grad_vars", stops)
    retain = bool(create_graph if retain_graph is None else retain_graph)
    with set_grad_enabled(create_graph):
        results = compute_gradients(outputs, inputs, grad_outputs, stops, retain)
        if not allow_unused and not any(map(_takes_gradient, outputs)):
            raise RuntimeError(
                "grad: every output has no gradient, as its stop_gradient is True. To "
                "differentiate a gradient, compute it with create_graph=True."
            )
        for position in range(len(results)):
            if results[position] is None and not allow_unused:
                raise ValueError(
                    f"grad: the outputs do not depend on input {position}, or its stop_gradient "
                    "is True. Pass allow_unused=True to get None for it."
                )
        return [_own(results, position) for position in range(len(results))]
