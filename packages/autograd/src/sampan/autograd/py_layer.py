"""Functions whose gradient the user writes in Python."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from sampan.autograd.saved_tensors import current_pack_hook
from sampan.core import Tensor, no_grad, to_tensor
from sampan.core.dispatch.modes import overridable
from sampan.core.dispatch.shape_inference import Spec, can_broadcast
from sampan.core.ops import clone, zeros
from sampan.core.ops.inplace import inherit_history, is_recorded
from sampan.kernels import _native


def tensors_in(values: Any) -> Iterator[Tensor]:
    """Yield the tensors among ``values``, in lists and tuples too."""
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, (list, tuple)):
            yield from tensors_in(value)


class PyLayerContext:
    """Carries tensors and any other attributes from a PyLayer's forward to its backward."""

    def __init__(self) -> None:
        self.container: tuple[Any, ...] = ()
        self.non_differentiable: tuple[Tensor, ...] = ()
        self.materialize_grads = True

    def save_for_backward(self, *tensors: Any) -> None:
        """Keep ``tensors`` for backward, which fails if one is edited in place meanwhile."""
        self.container = tensors

    def saved_tensor(self) -> tuple[Any, ...]:
        """Return what `save_for_backward` was given."""
        return self.container

    def mark_non_differentiable(self, *args: Tensor) -> None:
        """Declare outputs that take no gradient."""
        self.non_differentiable = args

    def mark_not_inplace(self, *args: Tensor) -> None:
        """Declare inputs that forward returns unedited. This is a hint: edits are detected."""

    def set_materialize_grads(self, value: bool) -> None:
        """Choose whether backward gets zeros, or else None, for an output with no gradient."""
        self.materialize_grads = value


class _Record:
    """One application of a PyLayer, as the tape calls it."""

    def __init__(
        self, layer: type[PyLayer], ctx: PyLayerContext, inputs: list[Tensor], outputs: list[Tensor]
    ) -> None:
        self._layer = layer
        self._ctx: PyLayerContext | None = ctx
        self._input_shapes = [tensor.shape for tensor in inputs]
        self._outputs = [Spec(tensor.shape, tensor.dtype) for tensor in outputs]
        # Saved outputs get their history only while backward runs, which avoids a cycle.
        positions = {id(tensor): position for position, tensor in enumerate(outputs)}
        for tensor in (*inputs, *ctx.non_differentiable):
            positions.pop(id(tensor), None)
        self._saved_outputs = [positions.get(id(value)) for value in ctx.container]
        self._packed: dict[int, Callable[[], Tensor]] = {}
        if pack := current_pack_hook():
            saved = dict(enumerate(ctx.container))
            self._packed = {
                at: pack(x.detach()) for at, x in saved.items() if isinstance(x, Tensor)
            }
            ctx.container = tuple(None if at in self._packed else x for at, x in saved.items())
        self._edits = [(t, t._edits) for t in tensors_in(ctx.container)]

    def __call__(self, node: _native.Node, grads: list[Tensor | None], retain: bool) -> list[Any]:
        ctx, name = self._checked_context(), self._layer.__name__
        if ctx.materialize_grads:
            pairs = zip(grads, self._outputs, strict=True)
            grads = [zeros(spec.shape, spec.dtype) if g is None else clone(g) for g, spec in pairs]
        else:
            grads = [None if grad is None else clone(grad) for grad in grads]
        saved = ctx.container
        whole = [self._packed[at]() if at in self._packed else x for at, x in enumerate(saved)]
        ctx.container = tuple(
            value if position is None else _native.as_output(value, node, position)
            for value, position in zip(whole, self._saved_outputs, strict=False)
        )
        try:
            returned = self._layer.backward(ctx, *grads)
        finally:
            ctx.container = saved
        if not retain:
            self._ctx, self._edits, self._packed = None, [], {}

        results = list(returned) if isinstance(returned, (list, tuple)) else [returned]
        results = [g for r in results for g in (r if isinstance(r, (list, tuple)) else [r])]
        if len(results) != len(self._input_shapes):
            raise ValueError(
                f"{name}.backward returned {len(results)} gradients, but forward took "
                f"{len(self._input_shapes)} tensors. Return None for one that needs no gradient."
            )
        for position, (grad, shape) in enumerate(zip(results, self._input_shapes, strict=True)):
            if grad is not None and not isinstance(grad, Tensor):
                raise TypeError(f"{name}.backward returned a {type(grad).__name__}, not a Tensor.")
            if grad is not None and not can_broadcast(shape, grad.shape):
                raise ValueError(
                    f"{name}.backward returned shape {grad.shape} for input {position}, which has "
                    f"shape {shape}."
                )
        return results

    def _checked_context(self) -> PyLayerContext:
        name = self._layer.__name__
        if self._ctx is None:
            raise RuntimeError(
                f"{name}: an earlier backward pass freed its context. Pass retain_graph=True to "
                "that pass."
            )
        if any(tensor._edits != edits for tensor, edits in self._edits):
            raise RuntimeError(
                f"{name}: an inplace operation has modified a tensor that was saved for backward. "
                "Edit a clone, or run backward first."
            )
        return self._ctx


class PyLayer:
    """Subclass it with static ``forward`` and ``backward`` methods, and call `apply`."""

    @staticmethod
    def forward(ctx: PyLayerContext, *args: Any, **kwargs: Any) -> Any:
        """Return the outputs. Nothing here is recorded."""
        raise NotImplementedError("A PyLayer must define a static forward method.")

    @staticmethod
    def backward(ctx: PyLayerContext, *grads: Any) -> Any:
        """Take a gradient for each output tensor, and return one or None for each input tensor."""
        raise NotImplementedError("A PyLayer must define a static backward method.")

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Run ``forward``, and record it as one op whose gradient is ``backward``."""
        return apply_py_layer(cls, args, kwargs)


@overridable
def apply_py_layer(cls: type[PyLayer], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run a PyLayer's ``forward``, and put it on the tape as one node."""
    inputs = list(tensors_in((*args, *kwargs.values())))
    versions = {id(tensor): tensor.inplace_version for tensor in inputs}
    ctx = PyLayerContext()
    with no_grad():
        returned = cls.forward(ctx, *args, **kwargs)
    if not is_recorded(*inputs):
        return returned

    outputs = list(tensors_in([returned]))
    constants = set(map(id, ctx.non_differentiable))
    node = _native.connect(_Record(cls, ctx, inputs, outputs), inputs, outputs)
    results = []
    for position, output in enumerate(outputs):
        result = to_tensor(output) if any(map(output._is_shared_buffer_with, inputs)) else output
        if id(output) in constants or not output.dtype.is_differentiable:
            results.append(result.detach())
            continue
        result = _native.as_output(result, node, position)
        was_edited = versions.get(id(output), output.inplace_version) != output.inplace_version
        if was_edited:
            inherit_history(cls.__name__, output, result)
        results.append(output if was_edited else result)
    return replace_tensors(returned, iter(results))


def replace_tensors(value: Any, tensors: Iterator[Tensor]) -> Any:
    """Return ``value`` with the next of ``tensors`` for each one that `tensors_in` finds."""
    if isinstance(value, (list, tuple)):
        items = [replace_tensors(item, tensors) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return next(tensors) if isinstance(value, Tensor) else value
