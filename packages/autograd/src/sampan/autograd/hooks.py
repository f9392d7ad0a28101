"""Hooks on a tensor's gradient, and listeners that data-parallel training puts on the pass."""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

from sampan.core import DType, Tensor
from sampan.core.dispatch.op import Op
from sampan.core.ops import clone
from sampan.core.ops.selected_rows import from_rows, map_values
from sampan.core.tensor import method
from sampan.kernels._native import Node

Hook = Callable[[Tensor], "Tensor | None"]


def _dense_shape(grad: Tensor) -> tuple[int, ...]:
    whole: Tensor = grad._rows.like if grad._rows else grad
    return whole._shape


class NodeHooks:
    """What users have attached to the outputs of one node."""

    def __init__(self) -> None:
        # An entry is a hook, or the slot in which `retain_grads` keeps the gradient.
        self.hooks: dict[object, tuple[int, Hook | Node]] = {}
        self.is_master_grad = False

    @staticmethod
    def of(tensor: Tensor, caller: str) -> NodeHooks:
        """Return the hooks of the node that ``tensor`` belongs to."""
        if tensor.stop_gradient:
            raise RuntimeError(
                f"{caller}: the tensor has stop_gradient=True, so it gets no gradient."
            )
        node = tensor._require_node()
        watchers: NodeHooks = node.watchers or NodeHooks()
        node.watchers = watchers
        return watchers

    def run_hooks(self, grads: list[Tensor | None]) -> None:
        """Pass ``grads`` through the hooks, in the order of their registration."""
        for output, hook in list(self.hooks.values()):
            if (grad := grads[output]) is None:
                continue
            if isinstance(hook, Node):
                hook.grad = clone(grad.detach())
                continue
            # Several tensors may share one gradient, and the hook is free to edit its own.
            given = grad.clone()
            result = hook(given)
            if result is None:
                result = given
            if not isinstance(result, Tensor):
                raise TypeError(
                    f"A hook must return a Tensor or None, not {type(result).__name__}."
                )
            if grad._rows and not result._rows and result._shape == grad._shape:
                result = from_rows(grad._rows._replace(values=result.detach()))
            if _dense_shape(result) != _dense_shape(grad):
                raise ValueError(
                    f"A hook returned shape {result.shape} for a gradient of shape {grad.shape}."
                )
            grads[output] = result.astype(grad.dtype)
        if self.is_master_grad and (grad := grads[0]) is not None and grad.dtype.is_half:
            (grads[0],) = map_values(lambda values: [values[0].astype(DType.FLOAT32)], [grad])


class HookHandle:
    """Removes the hook that `Tensor.register_hook` added."""

    def __init__(self, watchers: NodeHooks, key: object) -> None:
        self._watchers, self._key = watchers, key

    def remove(self) -> bool:
        """Remove the hook, and return whether it was still registered."""
        return self._watchers.hooks.pop(self._key, None) is not None


@method
def register_hook(tensor: Tensor, hook: Hook) -> HookHandle:
    """Call ``hook`` with the tensor's gradient in each backward pass. A result replaces it."""
    if not callable(hook):
        raise TypeError(f"register_hook: hook must be callable, not {type(hook).__name__}.")
    watchers, key = NodeHooks.of(tensor, "register_hook"), object()
    watchers.hooks[key] = (tensor._output, hook)
    return HookHandle(watchers, key)


@method
def _use_master_grad(leaf: Tensor) -> None:
    """Sum a half-precision leaf's gradients in float32, and give ``grad`` that dtype."""
    if leaf.dtype.is_half and not leaf.stop_gradient:
        NodeHooks.of(leaf, "master_grad").is_master_grad = True


def gradient_dtype(leaf: Tensor) -> DType:
    """Return the dtype that a backward pass gives a leaf's ``grad``."""
    is_master = getattr(getattr(leaf._node, "watchers", None), "is_master_grad", False)
    return DType.FLOAT32 if is_master and leaf.dtype.is_half else leaf.dtype


@method
def retain_grads(tensor: Tensor) -> None:
    """Keep the tensor's gradient in ``grad`` even though it is not a leaf.

    Each backward pass replaces it, with the value that the hooks registered so far have left.
    """
    if not tensor.is_leaf and not tensor.stop_gradient:
        watchers = NodeHooks.of(tensor, "retain_grads")
        slot = tensor._retained = tensor._retained or Node()
        watchers.hooks.setdefault(slot, (tensor._output, slot))


class Listener(Protocol):
    """Is told how each outermost backward pass goes."""

    def pass_started(self) -> None:
        """Prepare for a backward pass."""

    def gradient_stored(self, leaf: Node, is_final: bool) -> None:
        """Take note that a leaf has a gradient, to which nothing is added if it is final."""

    def pass_finished(self) -> None:
        """Complete the work on the gradients."""


class _Listeners(threading.local):
    """Holds listeners weakly, and in order, since ranks must all take them in the same one."""

    def __init__(self) -> None:
        self.registered: weakref.WeakKeyDictionary[Listener, None] = weakref.WeakKeyDictionary()
        self._depth = 0

    def add(self, listener: Listener) -> None:
        self.registered[listener] = None

    def alive(self) -> list[Listener]:
        # Iterating is slow even when there are none.
        return list(self.registered.keys()) if self.registered else []

    @contextlib.contextmanager
    def following(self, roots: Iterable[Node]) -> Iterator[dict[Node, int]]:
        """Announce a pass, and yield the leaves that are final early, as `walk` takes them."""
        outermost = [] if self._depth else self.alive()
        for listener in outermost:
            listener.pass_started()
        self._depth += 1
        try:
            yield _last_uses(roots) if outermost else {}
        finally:
            self._depth -= 1
        for listener in outermost:
            listener.pass_finished()


def _last_uses(roots: Iterable[Node]) -> dict[Node, int]:
    """Return each leaf with the sequence number of the oldest node that uses it."""
    oldest: dict[Node, int] = {}
    stack = list(roots)
    seen = set(stack)
    while stack:
        node = stack.pop()
        if node.op is not None and not isinstance(node.op, Op):
            return {}  # A PyLayer may run a pass of its own, into any leaf.
        for parent in node.parents:
            if parent.op is None:
                oldest[parent] = min(node.sequence, oldest.get(parent, node.sequence))
            elif parent not in seen:
                seen.add(parent)
                stack.append(parent)
    return oldest


listeners = _Listeners()
