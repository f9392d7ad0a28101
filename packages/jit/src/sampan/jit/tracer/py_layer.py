"""Traces a PyLayer: its forward inline, and its backward as the gradient rule of one op."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sampan.autograd.py_layer import PyLayerContext, replace_tensors, tensors_in
from sampan.core import Tensor, enable_grad, no_grad, ops
from sampan.core.dispatch.op import composite
from sampan.core.ops.inplace import is_recorded
from sampan.core.ops.shape import sum_like
from sampan.jit.context import needs_tape, tracing_context
from sampan.jit.errors import ConversionError, unsupported
from sampan.static import Variable
from sampan.static.autodiff import pullback
from sampan.static.control_flow.replay import replay
from sampan.static.control_flow.subgraph import new_value, tracing
from sampan.static.ir.assertions import TOKEN
from sampan.static.ir.builder import Capture, GraphBuilder
from sampan.static.ir.constants import symbolic_zeros
from sampan.static.ir.graph import Instruction, Value, free_values
from sampan.static.passes.dce import prune


@dataclasses.dataclass(frozen=True, eq=False)
class _Rule:
    """Takes the outputs' gradients, the outputs and what else it reads, in that order."""

    parameters: list[Value]
    instructions: list[Instruction]
    results: list[Value | None]


@composite(infer=lambda values, *_: list(values), constants=["values", "saved"])
def custom_vjp(
    values: Sequence[Tensor], inputs: Sequence[Tensor], saved: Sequence[Tensor], rule: _Rule
) -> list[Tensor]:
    """Return ``values``, whose gradients ``rule`` turns into those of ``inputs``."""
    return [ops.clone(x) for x in values]


@pullback(custom_vjp)
def _(
    builder: GraphBuilder,
    instruction: Instruction,
    grads: Mapping[int, Tensor],
    active: Collection[Value],
    blocked: Collection[Value],
) -> list[tuple[Value, Tensor]]:
    args, outputs = instruction.args, instruction.outputs
    seeds = [
        builder.value_of(grads[at] if at in grads else symbolic_zeros(Variable(output)))
        for at, output in enumerate(outputs)
    ]
    given = dict(zip(args.rule.parameters, [*seeds, *outputs, *args.saved], strict=True))
    new = replay(builder, Capture(args.rule.instructions), given)
    return [
        (x, sum_like(Variable(new.get(grad, grad)), Variable(x)).astype(x.spec.dtype))
        for x, grad in zip(args.inputs, args.rule.results, strict=True)
        if grad is not None and x in active
    ]


def trace_py_layer(tracer: Any, layer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Return what ``layer.apply`` does."""
    inputs, ctx = list(tensors_in((*args, *kwargs.values()))), PyLayerContext()
    before = list(map(tracer.value_of, inputs))
    with no_grad():
        returned = tracer.convert_callee(layer.forward)(ctx, *args, **kwargs)
    outputs = list(tensors_in([returned]))
    if not (outputs and is_recorded(*inputs)):
        return returned
    edited = {id(x) for x, old in zip(inputs, before, strict=True) if tracer.value_of(x) is not old}

    name, errors = layer.__name__, len(tracer.errors)
    if tracer.is_export:
        reason = f"{name}.backward is not saved, so a loaded model's gradient stops there."
        tracing_context().caveats.append(ConversionError(reason))
    try:
        rule = _trace_backward(tracer, layer, ctx, inputs, outputs)
    except Exception as error:
        del tracer.errors[errors:]
        if not tracer.is_export:
            needs_tape(f"{name}.backward cannot be traced: {error}")
        return replace_tensors(returned, (x.detach() for x in outputs))

    saved = list(map(Variable, rule.parameters[2 * len(outputs) :]))
    results = custom_vjp(outputs, list(map(Variable, before)), saved, rule)
    for at, output in enumerate(outputs):
        if any(output is x for x in ctx.non_differentiable):
            results[at] = output.detach()
        elif id(output) in edited:
            tracer.proxy_of(output)._edit(results[at], with_history=True)
            results[at] = output
    return replace_tensors(returned, iter(results))


def _trace_backward(
    tracer: Any, layer: Any, ctx: PyLayerContext, inputs: list[Tensor], outputs: list[Tensor]
) -> _Rule:
    specs = [tracer.value_of(x).spec for x in outputs]
    grads, twins = ([new_value(tracer, stem, s, False) for s in specs] for stem in ("grad", "out"))
    with tracing(tracer, "backward") as trace, enable_grad():
        # A saved output has the history of the op's own, which a second-order gradient follows.
        own = {id(x): tracer.variable(twin) for x, twin in zip(outputs, twins, strict=True)}
        own |= {id(x): x for x in inputs}
        ctx.container = tuple(own.get(id(x), x) for x in ctx.container)
        returned = tracer.convert_callee(layer.backward)(ctx, *map(tracer.variable, grads))
        items = returned if isinstance(returned, (list, tuple)) else [returned]
        flat = [g for item in items for g in (item if isinstance(item, (list, tuple)) else [item])]
        if len(flat) != len(inputs) or not all(g is None or isinstance(g, Tensor) for g in flat):
            unsupported(f"it must return a tensor or None for each of {len(inputs)} tensors.")
        results = [None if grad is None else tracer.value_of(grad) for grad in flat]
    if any(not variable.name.startswith(TOKEN) for variable in trace.edits):
        unsupported("it edits a tensor that outlives it.")
    ends = [value for value in results if value is not None]
    code = prune(trace.instructions, ends)
    saved = [value for value in free_values(code, ends) if value not in (*grads, *twins)]
    return _Rule([*grads, *twins, *saved], code, results)
