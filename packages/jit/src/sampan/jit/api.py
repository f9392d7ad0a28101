"""`to_static`, and the graph of a Layer or a function."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.jit import signature
from sampan.jit.concrete_program import ConcreteProgram
from sampan.jit.static_function import StaticFunction
from sampan.nn import Layer


def concrete_program_of(
    target: Any, input_spec: Sequence[Any] | None = None, inlines_sizes: bool = True
) -> ConcreteProgram:
    """Return the graph of a Layer or a function, converted or not, and leave it as it is.

    Without ``input_spec`` it must be converted, and have specs of its own or have been called.
    """
    forward = target.forward if isinstance(target, Layer) else target
    known = forward if isinstance(forward, StaticFunction) else StaticFunction(forward, None, True)
    specs = known._specs if input_spec is None else signature.as_specs(input_spec)
    if specs is None:
        specs = known._latest_arguments()
    specs = signature.with_omitted(specs, known._specs or [])
    specs = list((dict(enumerate(specs)) | known._left_out(specs)).values())
    function = known.dygraph_function
    if isinstance(target, Layer) and (target._forward_pre_hooks or target._forward_post_hooks):
        function = target
    return StaticFunction(function, specs, full_graph=True)._concrete_program(None, inlines_sizes)


def to_static(
    function: Any = None,
    input_spec: Sequence[Any] | None = None,
    build_strategy: Any = None,
    backend: str | None = None,
    *,
    full_graph: bool | None = False,
    property: bool = False,
) -> Any:
    """Return a function, a method or a Layer that runs as a graph, forward and backward.

    It serves as a decorator too, with or without arguments. By default a call is as if eager:
    where a graph is not sure to be, the Python runs.

    Args:
        function: What to convert. A Layer is changed in place.
        input_spec: An `InputSpec` for each input. One trace serves all sizes that it leaves open.
        build_strategy, backend: Hints that change nothing.
        full_graph: Whether control flow on tensors becomes the graph's. Other Python then runs only
            while tracing, and what fits neither is an error.
        property: Whether a method stays Python, so that `jit.save` stores what it returns.

    >>> model = paddle.jit.to_static(paddle.nn.Linear(4, 2))
    >>> model(paddle.ones([3, 4])).shape
    [3, 2]
    """
    specs = signature.as_specs(input_spec)

    def convert(target: Any) -> Any:
        if isinstance(target, Layer):
            vars(target)["forward"] = convert(target.forward)
            return target
        if isinstance(target, (staticmethod, classmethod)):
            return type(target)(convert(target.__func__))
        if not callable(target) or isinstance(target, type):
            raise TypeError(f"to_static: expected a function, a method or a Layer, not {target!r}.")
        if isinstance(target, StaticFunction):
            kept = target._specs if specs is None else specs
            return StaticFunction(target.dygraph_function, kept, bool(full_graph), property)
        return StaticFunction(target, specs, bool(full_graph), property)

    return convert if function is None else convert(function)
