"""The op that runs a body along the first axis of sequences, and its gradient.

Unlike a loop it knows its length, so its gradient is another scan. That reads each step's states
and products from the forward pass, which stacks them as further outputs, and recomputes the rest.
"""

from __future__ import annotations

import dataclasses
import weakref
from collections.abc import Collection, Mapping, Sequence

from sampan.core import Tensor, no_grad, ops
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.op import composite
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec, dims_match
from sampan.core.ops.copy import sealed
from sampan.core.symbolic import Expr, is_known, symbols_in
from sampan.static.autodiff import dependents, differentiate, pullback
from sampan.static.control_flow.replay import replay
from sampan.static.control_flow.subgraph import Subgraph, new_value, with_inputs, with_outputs
from sampan.static.ir.builder import Capture, GraphBuilder
from sampan.static.ir.constants import symbolic_zeros
from sampan.static.ir.graph import Graph, Instruction, Value, free_values
from sampan.static.ir.variable import Variable
from sampan.static.passes.dce import dce_rule, prune_deep
from sampan.static.passes.prepack import weight_of
from sampan.static.runtime.runner import Runner

__all__ = ["scan_loop"]

# A larger weight is prepacked, so that the GEMMs of all steps share one packed copy.
_MAX_UNPACKED = 8192
# Calling a plan costs more than a small step does, so steps run in blocks. A few lengths serve all.
_BLOCK_LENGTHS, _MAX_UNROLLED_OPS = (16, 4, 1), 1000
_blocks: weakref.WeakKeyDictionary[Subgraph, dict[tuple[int, ...], Runner]]
_blocks = weakref.WeakKeyDictionary()


def _infer_scan(
    sequences: Sequence[Spec], inputs: Sequence[Spec], body: Subgraph, stacked: int, reverse: bool
) -> list[Spec]:
    steps = sequences[0].shape[0]
    if steps == 0 or not all(dims_match(each.shape[0], steps) for each in sequences):
        shapes = [each.shape for each in sequences]
        raise ValueError(f"the sequences have shapes {shapes}, but need as many steps, and some.")
    given = [*(Spec(each.shape[1:], each.dtype) for each in sequences), *inputs]
    body.check(given)
    # What is carried may change its unknown sizes.
    count = len(body.outputs) - stacked
    carried = body.inputs[len(sequences) :][:count]
    sizes = {
        inner: outer
        for value, spec in zip(body.inputs, given, strict=True)
        for inner, outer in zip(value.shape, spec.shape, strict=True)
        if value not in carried
    }
    return [
        Spec([steps, *(n if is_known(n) else sizes.get(n, UNKNOWN) for n in y.shape)], y.spec.dtype)
        for y in body.outputs[:stacked]
    ] + [value.spec for value in carried]


def _unrolled(body: Subgraph, sliced: int, stacked: int, reverse: bool, steps: int) -> Runner:
    """Return what runs a fixed number of steps as one plan, with the scan's inputs and outputs."""
    known, key = _blocks.setdefault(body, {}), (sliced, stacked, reverse, steps)
    if key in known:
        return known[key]
    builder, order = GraphBuilder(), -1 if reverse else 1
    inputs = [
        new_value(builder, v.name, Spec([*[steps] * (at < sliced), *v.spec.shape], v.spec.dtype))
        for at, v in enumerate(body.inputs)
    ]
    count = len(body.outputs) - stacked
    carried, captured, rows = inputs[sliced:][:count], inputs[sliced + count :], []
    with using_mode(builder), no_grad():
        for step in range(steps)[::order]:
            items = [builder.value_of(Variable(whole)[step]) for whole in inputs[:sliced]]
            given = dict(zip(body.inputs, [*items, *carried, *captured], strict=True))
            new = replay(builder, Capture(list(body.instructions)), given)
            outputs = [new.get(value, value) for value in body.outputs]
            carried = outputs[stacked:]
            rows.append(list(map(Variable, outputs[:stacked])))
        wholes = [builder.value_of(ops.stack(each)) for each in zip(*rows[::order], strict=True)]
    known[key] = Runner(Graph(inputs, builder.instructions, [*wholes, *carried]))
    return known[key]


@composite(infer=_infer_scan, unrolls=True)
def scan_loop(
    sequences: Sequence[Tensor],
    inputs: Sequence[Tensor],
    body: Subgraph,
    stacked: int,
    reverse: bool,
) -> list[Tensor]:
    """Run ``body`` on each step of ``sequences`` and on ``inputs``, from the last if ``reverse``.

    Its first ``stacked`` outputs are stacked, and the others replace the leading inputs.
    """
    count, order = len(body.outputs) - stacked, -1 if reverse else 1
    carried, rows = inputs[:count], []
    weights = {v for v in map(weight_of, body.instructions) if v and v.spec.ndim == 2}
    captured = [
        sealed(x) if value in weights and x.size > _MAX_UNPACKED else x
        for value, x in zip(body.inputs[len(sequences) + count :], inputs[count:], strict=True)
    ]
    total, done = sequences[0].shape[0], 0
    longest = max(_MAX_UNROLLED_OPS // max(len(body.instructions), 1), 1)
    while done < total:
        steps = next(each for each in _BLOCK_LENGTHS if each <= min(total - done, longest))
        start = total - done - steps if reverse else done
        block = [x[start : start + steps] for x in sequences]
        run = _unrolled(body, len(sequences), stacked, reverse, steps)
        outputs = run([*block, *carried, *captured])
        carried, done = outputs[stacked:], done + steps
        rows.append(outputs[:stacked])
    return [*map(ops.concat, zip(*rows[::order], strict=True)), *carried]


@dce_rule(scan_loop)
def _narrow_scan(instruction: Instruction, wanted: list[int]) -> Instruction:
    sequences, inputs, whole, stacked, reverse = instruction.arguments
    if not all(instruction.outputs[at].stop_gradient for at in wanted):
        wanted = sorted({*range(stacked), *wanted})  # A backward pass may yet want them.
    # How much further on a carried Value is among the inputs than among the outputs.
    shift = len(sequences) - stacked
    body, positions = with_outputs(whole, wanted)
    carried = {at for at in range(stacked, len(whole.outputs)) if at + shift in positions}
    if not carried.issubset(wanted):
        return _narrow_scan(instruction, sorted(carried.union(wanted)))
    read = sorted({0, *positions, *(at + shift for at in wanted if at >= stacked)})
    return dataclasses.replace(
        instruction,
        arguments=[
            [sequences[at] for at in read if at < len(sequences)],
            [inputs[at - len(sequences)] for at in read if at >= len(sequences)],
            with_inputs(body, read),
            sum(at < stacked for at in wanted),
            reverse,
        ],
        outputs=[instruction.outputs[at] for at in wanted],
    )


def _live(
    builder: GraphBuilder,
    body: Subgraph,
    ends: Mapping[Value, Value],
    sources: set[Value],
    blocked: Collection[Value],
) -> set[Value]:
    """Add the carried inputs that come to depend on ``sources``."""
    found = dependents(builder, body.instructions, sources, blocked)
    more = sources | {start for start, end in ends.items() if end in found}
    return sources if more == sources else _live(builder, body, ends, more, blocked)


@pullback(scan_loop)
def _(
    builder: GraphBuilder,
    instruction: Instruction,
    grads: Mapping[int, Tensor],
    active: Collection[Value],
    blocked: Collection[Value],
) -> list[tuple[Value, Tensor]]:
    sequences, inputs, body, stacked, reverse = instruction.arguments
    outer = dict(zip(body.inputs, [*sequences, *inputs], strict=True))
    slices, rest = body.inputs[: len(sequences)], body.inputs[len(sequences) :]
    ends = dict(zip(rest, body.outputs[stacked:], strict=False))
    captured = rest[len(ends) :]
    live = _live(builder, body, ends, {v for v in body.inputs if outer[v] in active}, blocked)

    # Each input of the backward body, with what it is a step of or what it starts as.
    along: dict[Value, Tensor] = {value: Variable(outer[value]) for value in slices}
    # Leaving out one of an op's several outputs would not spare running it.
    saved = {*ends, *(each.outputs[0] for each in body.instructions if len(each.outputs) == 1)}
    saved -= {value for each in body.instructions for value in each.mutates()}
    pairs = zip(body.outputs[:stacked], instruction.outputs, strict=False)
    along |= {value: Variable(whole) for value, whole in pairs if value in saved}
    carried, seeds, targets = dict[Value, Tensor](), [], []
    for at, value in enumerate(body.outputs[:stacked]):
        if at in grads:
            along[seed := new_value(builder, "grad", value.spec)] = grads[at]
            seeds.append((value, Variable(seed)))
    for at, (start, end) in enumerate(ends.items(), stacked):
        if start in live:
            seed = new_value(builder, "grad", start.spec)
            carried[seed] = (
                grads[at] if at in grads else symbolic_zeros(Variable(instruction.outputs[at]))
            )
            seeds.append((end, Variable(seed)))
            targets.append(start)
    with builder.capture() as sweep:
        found = differentiate(builder, body.instructions, seeds, live, blocked)
        per_step, summed = ([v for v in part if v in found] for part in (slices, captured))
        factors = _factors(builder, sweep.instructions, {v: found[v] for v in summed}, body)
        summed = [value for value in summed if value not in factors]
        kept = [v for v in dict.fromkeys(sum(factors.values(), ())) if v not in along]
        totals = {new_value(builder, "total", value.spec): value for value in summed}
        results = [
            *map(Variable, kept),
            *(
                found[v] if v in found else symbolic_zeros(Variable(v))
                for v in (*per_step, *targets)
            ),
            *(Variable(total) + found[value] for total, value in totals.items()),
        ]
        outputs = list(map(builder.value_of, results))
    carried |= {total: symbolic_zeros(Variable(outer[value])) for total, value in totals.items()}

    redone = [each for each in body.instructions if along.keys().isdisjoint(each.outputs)]
    code = prune_deep([*redone, *sweep.instructions], outputs)
    read = set(free_values(code, outputs))
    if missing := [start for start in ends if start in read and start not in along]:
        again = Subgraph(body.inputs, body.instructions, [*missing, *ends.values()], body.label)
        operands = list(map(Variable, sequences)), list(map(Variable, inputs))
        along |= zip(missing, scan_loop(*operands, again, len(missing), reverse), strict=False)
    stepped = [value for value in along if value is slices[0] or value in read]
    backward = Subgraph([*stepped, *carried, *captured], code, outputs, f"{body.label}_grad")
    starts = [*carried.values(), *(Variable(outer[value]) for value in captured)]
    count = len(kept) + len(per_step)
    made = scan_loop([along[value] for value in stepped], starts, backward, count, not reverse)
    along |= zip(kept, made, strict=False)
    products = [
        ops.matmul(*(along[value].flatten(0, 1) for value in pair), transpose_x=True)
        for pair in factors.values()
    ]
    order = map(outer.__getitem__, [*per_step, *targets, *summed, *factors])
    return list(zip(order, [*made[len(kept) :], *products], strict=True))


def _factors(
    builder: GraphBuilder,
    code: Sequence[Instruction],
    grads: Mapping[Value, Tensor],
    body: Subgraph,
) -> dict[Value, tuple[Value, ...]]:
    """Find the gradients that are ``a.T @ b``, whose sum over the steps is one large product."""
    producers = {each.outputs[0]: each for each in code if each.op is ops.matmul}
    fixed, found = symbols_of(*body.inputs), dict[Value, tuple[Value, ...]]()
    for weight, grad in grads.items():
        if producer := producers.get(builder.value_of(grad)):
            args = producer.args
            a, b, is_plain = args.x, args.y, args.transpose_x and not args.transpose_y
            if is_plain and a.spec.ndim == b.spec.ndim == 2 and symbols_of(a) <= fixed:
                found[weight] = a, b
    return found


def symbols_of(*values: Value) -> set[Expr]:
    """Return the symbols in their shapes. One that a step makes may differ from step to step."""
    return {symbol for value in values for size in value.shape for symbol in symbols_in(size)}
