"""The op that loops, and its gradient."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NoReturn

from sampan.core import Tensor, ops
from sampan.core.dispatch.op import composite
from sampan.core.dispatch.shape_inference import Spec
from sampan.static.autodiff import dependents, differentiate, pullback
from sampan.static.control_flow.subgraph import Subgraph, new_value, with_inputs, with_outputs
from sampan.static.ir.builder import GraphBuilder
from sampan.static.ir.constants import symbolic_zeros, zeros
from sampan.static.ir.graph import Instruction, Value, free_values
from sampan.static.ir.variable import Variable
from sampan.static.passes.dce import dce_rule, prune_deep

__all__ = ["loop"]


def _infer_loop(inputs: Sequence[Spec], body: Subgraph) -> list[Spec]:
    body.check(inputs)
    return [value.spec for value in body.inputs[: len(body.outputs)]]


@composite(infer=_infer_loop)
def loop(inputs: Sequence[Tensor], body: Subgraph) -> list[Tensor]:
    """While the first input is true, replace the leading inputs with the outputs of ``body``."""
    count = len(body.outputs)
    carried, captured = list(inputs[:count]), list(inputs[count:])
    while carried[0]:
        carried = body.run(carried + captured)
    return carried


@dce_rule(loop)
def _narrow_loop(instruction: Instruction, wanted: list[int]) -> Instruction:
    inputs, whole = instruction.arguments
    carried = sorted({0, *wanted})
    body, positions = with_outputs(whole, carried)
    if more := {at for at in positions if at < len(whole.outputs)}.difference(carried):
        return _narrow_loop(instruction, [*carried, *more])
    read = sorted({*carried, *positions})
    return dataclasses.replace(
        instruction,
        arguments=[[inputs[at] for at in read], with_inputs(body, read)],
        outputs=[instruction.outputs[at] for at in carried],
    )


def _infer_loop_grad(
    carried: Sequence[Spec],
    captured: Sequence[Spec],
    grads: Sequence[Spec],
    forward: Subgraph,
    backward: Subgraph,
    shape_only: int,
) -> list[Spec]:
    return [value.spec for value in backward.inputs[: len(grads)]]


@composite(infer=_infer_loop_grad)
def loop_grad_op(
    carried: Sequence[Tensor],
    captured: Sequence[Tensor],
    grads: Sequence[Tensor],
    forward: Subgraph,
    backward: Subgraph,
    shape_only: int,
) -> list[Tensor]:
    """Loop again to save what ``backward`` reads, then carry ``grads`` back through the loop.

    The first ``shape_only`` saved tensors are shapes, of tensors whose elements are not needed.
    """
    count, iterations = len(carried), []
    while carried[0]:
        outputs = forward.run([*carried, *captured])
        carried = outputs[:count]
        iterations.append(outputs[count:])
    dtypes = [value.spec.dtype for value in backward.inputs[len(grads) :][:shape_only]]
    while iterations:
        saved = iterations.pop()
        for at, dtype in enumerate(dtypes):
            saved[at] = zeros(tuple(saved[at].tolist()), dtype)
        grads = backward.run([*grads, *saved, *captured])
    return list(grads)


def _active_inputs(
    builder: GraphBuilder, body: Subgraph, active: set[int], blocked: Collection[Value]
) -> set[int]:
    """Add the positions of the carried Values that come to depend on the ``active`` inputs."""
    found = dependents(builder, body.instructions, [body.inputs[at] for at in active], blocked)
    more = active | {at for at, value in enumerate(body.outputs) if value in found}
    return active if more == active else _active_inputs(builder, body, more, blocked)


def _needed_carries(
    body: Subgraph, code: Sequence[Instruction], saved: Sequence[Value], positions: set[int]
) -> list[int]:
    """Add the positions of the carried Values that each iteration needs for ``saved``."""
    results = [*saved, *(body.outputs[at] for at in positions)]
    read = set(free_values(prune_deep(code, results), results))
    more = positions | {at for at in range(len(body.outputs)) if body.inputs[at] in read}
    return sorted(more) if more == positions else _needed_carries(body, code, saved, more)


@pullback(loop)
def _(
    builder: GraphBuilder,
    instruction: Instruction,
    grads: Mapping[int, Tensor],
    active: Collection[Value],
    blocked: Collection[Value],
) -> list[tuple[Value, Tensor]]:
    inputs, body = instruction.arguments
    count = len(body.outputs)
    live = _active_inputs(
        builder, body, {at for at, v in enumerate(inputs) if v in active}, blocked
    )
    sources = [body.inputs[at] for at in live]

    # A carried input's gradient also enters the iteration before, and may reach other inputs.
    reached, seeded = live.intersection(grads), None
    while seeded != (seeded := sorted(at for at in reached if at < count)):
        seeds = {at: new_value(builder, "grad", body.inputs[at].spec) for at in seeded}
        pairs = [(body.outputs[at], Variable(seed)) for at, seed in seeds.items()]
        with builder.capture() as sweep:
            found = differentiate(builder, body.instructions, pairs, sources, blocked)
        reached |= {at for at in live if body.inputs[at] in found}
    if not reached:
        return []

    # The gradient of a captured Value is a total that each iteration adds to.
    order, results = sorted(reached), []
    with builder.capture() as finish:
        for at in order:
            value = body.inputs[at]
            grad = found[value] if value in found else symbolic_zeros(Variable(value))
            if at >= count:
                seeds[at] = new_value(builder, "total", value.spec)
                grad = Variable(seeds[at]) + grad
            results.append(builder.value_of(grad))
    code = prune_deep(sweep.instructions + finish.instructions, results)

    captured, given = body.inputs[count:], [seeds[at] for at in order]
    others = [each for each in code if each.op is not symbolic_zeros]
    in_full = set(free_values(others, results))
    saved = [value for value in free_values(code, results) if value not in {*given, *captured}]
    shape_only = [value for value in saved if value not in in_full]
    whole = [value for value in saved if value in in_full]
    with builder.capture() as measuring:
        kept = [builder.value_of(ops.shape(Variable(value))) for value in shape_only] + whole
    iteration = [*body.instructions, *measuring.instructions]
    needed = _needed_carries(body, iteration, kept, {0})
    outputs = [*(body.outputs[at] for at in needed), *kept]
    parameters = [*(body.inputs[at] for at in needed), *captured]

    totals = loop_grad_op(
        [Variable(inputs[at]) for at in needed],
        list(map(Variable, inputs[count:])),
        [
            grads[at]
            if at in grads
            else symbolic_zeros(Variable((*instruction.outputs, *inputs[count:])[at]))
            for at in order
        ],
        Subgraph(parameters, prune_deep(iteration, outputs), outputs, body.label),
        Subgraph([*given, *shape_only, *whole, *captured], code, results, f"{body.label}_grad"),
        len(shape_only),
    )
    return [(inputs[at], total) for at, total in zip(order, totals, strict=True)]


@pullback(loop_grad_op)
def _(builder: GraphBuilder, instruction: Instruction, *_: Any) -> NoReturn:
    raise NotImplementedError(
        f"while_loop: the gradient of a loop cannot be differentiated.\n  {instruction.location}"
    )
