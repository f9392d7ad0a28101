"""Calls Python from a program."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sampan.core import Tensor, ops
from sampan.core.arguments import as_list
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.dispatch.traits import Trait
from sampan.static.ir.assertions import new_token


class _Call:
    """The functions of one `py_func`, and the positions of what its backward one is not given."""

    def __init__(
        self,
        function: Callable[..., Any],
        specs: list[Spec],
        backward: Callable[..., Any] | None = None,
        skipped: Sequence[int] = (),
    ) -> None:
        self.function, self.specs, self.backward, self.skipped = function, specs, backward, skipped

    def __call__(self, arrays: Sequence[Array]) -> list[Any]:
        with using_mode(None):
            return as_list(self.function(*map(np.array, arrays)))


def _infer(x: list[Spec], call: _Call) -> list[Spec]:
    return call.specs


@op(infer=_infer, traits=Trait.STATEFUL)
def _py_func(xp: Xp, x: Sequence[Array], call: _Call) -> list[Any]:
    return call(x)


# Changing `count` is what keeps this op in a graph.
@op(infer=lambda *_: [], mutates=["count"])
def _py_effect(xp: Xp, x: Sequence[Array], count: Array, call: _Call) -> None:
    count += 1
    call(x)


@op(infer=lambda _, likes, call: likes, constants=["likes"])
def _py_func_grad(xp: Xp, given: Sequence[Array], likes: Sequence[Array], call: _Call) -> list[Any]:
    grads = call(given)
    return [
        xp.zeros_like(like) if grad is None else grad
        for grad, like in zip(grads, likes, strict=True)
    ]


@_py_func.gradient("x")
def _(grad: list[Tensor], x: list[Tensor], out: list[Tensor], call: _Call) -> Any:
    if call.backward is None:
        return None
    given = [each for at, each in enumerate([*x, *out]) if at not in call.skipped]
    return _py_func_grad([*given, *grad], x, _Call(call.backward, []))


def py_func(
    func: Callable[..., Any],
    x: Any,
    out: Any,
    backward_func: Callable[..., Any] | None = None,
    skip_vars_in_backward_input: Any = None,
) -> Any:
    """Compute the variables ``out``, made with ``create_var``, by calling ``func`` on arrays.

    ``backward_func`` gets the inputs, the outputs and the outputs' gradients, less those skipped,
    and returns the inputs' gradients.
    """
    inputs, outputs, skipped = as_list(x), as_list(out), as_list(skip_vars_in_backward_input)
    places = [at for at, each in enumerate(inputs + outputs) if any(each is s for s in skipped)]
    call = _Call(func, [Spec(each.shape, each.dtype) for each in outputs], backward_func, places)
    if not outputs:
        return _py_effect(inputs, new_token(), call) or None
    for target, result in zip(outputs, _py_func(inputs, call), strict=True):
        ops.assign(result, target)
    return out
