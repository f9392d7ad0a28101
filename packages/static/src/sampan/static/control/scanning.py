"""The op that runs a body along the first axis of sequences, and its gradient.

Unlike a loop it knows its length, so its gradient is another scan. That reads each step's states
and products from the forward pass, which stacks them as further outputs, and recomputes the rest.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from sampan.core import Tensor, ops
from sampan.core.dispatch import composite
from sampan.core.inference import UNKNOWN, Spec, dims_match
from sampan.core.symbolic import is_known
from sampan.static._variable import Variable
from sampan.static.control.bodies import Body, new_value
from sampan.static.control.trimming import trim
from sampan.static.differentiation import dependents, differentiate, outline, pullback
from sampan.static.graph import Instruction, Value, free_values
from sampan.static.recorder import Recorder

__all__ = ["scan_loop"]


def _infer_scan(
    sequences: Sequence[Spec], inputs: Sequence[Spec], body: Body, stacked: int, reverse: bool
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


@composite(infer=_infer_scan, unrolls=True)
def scan_loop(
    sequences: Sequence[Tensor], inputs: Sequence[Tensor], body: Body, stacked: int, reverse: bool
) -> list[Tensor]:
    """Run ``body`` on each step of ``sequences`` and on ``inputs``, from the last if ``reverse``.

    Its first ``stacked`` outputs are stacked, and the others replace the leading inputs.
    """
    count, order = len(body.outputs) - stacked, -1 if reverse else 1
    carried, captured, rows = inputs[:count], inputs[count:], []
    for step in list(zip(*map(ops.unstack, sequences), strict=True))[::order]:
        outputs = body.run([*step, *carried, *captured])
        carried = outputs[stacked:]
        rows.append(outputs[:stacked])
    return [*map(ops.stack, zip(*rows[::order], strict=True)), *carried]


def _live(
    recorder: Recorder,
    body: Body,
    ends: Mapping[Value, Value],
    sources: set[Value],
    blocked: Collection[Value],
) -> set[Value]:
    """Add the carried inputs that come to depend on ``sources``."""
    found = dependents(recorder, body.instructions, sources, blocked)
    more = sources | {start for start, end in ends.items() if end in found}
    return sources if more == sources else _live(recorder, body, ends, more, blocked)


@pullback(scan_loop)
def _(
    recorder: Recorder,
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
    live = _live(recorder, body, ends, {v for v in body.inputs if outer[v] in active}, blocked)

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
            along[seed := new_value(recorder, "grad", value.spec)] = grads[at]
            seeds.append((value, Variable(seed)))
    for at, (start, end) in enumerate(ends.items(), stacked):
        if start in live:
            seed = new_value(recorder, "grad", start.spec)
            carried[seed] = grads[at] if at in grads else outline(Variable(instruction.outputs[at]))
            seeds.append((end, Variable(seed)))
            targets.append(start)
    with recorder.capture() as sweep:
        found = differentiate(recorder, body.instructions, seeds, live, blocked)
        per_step, summed = ([v for v in part if v in found] for part in (slices, captured))
        totals = {new_value(recorder, "total", value.spec): value for value in summed}
        results = [
            *(found[v] if v in found else outline(Variable(v)) for v in (*per_step, *targets)),
            *(Variable(total) + found[value] for total, value in totals.items()),
        ]
        outputs = list(map(recorder.value_of, results))
    carried |= {total: outline(Variable(outer[value])) for total, value in totals.items()}

    redone = [each for each in body.instructions if along.keys().isdisjoint(each.outputs)]
    code = trim([*redone, *sweep.instructions], outputs)
    read = set(free_values(code, outputs))
    if missing := [start for start in ends if start in read and start not in along]:
        again = Body(body.inputs, body.instructions, [*missing, *ends.values()], body.label)
        operands = list(map(Variable, sequences)), list(map(Variable, inputs))
        along |= zip(missing, scan_loop(*operands, again, len(missing), reverse), strict=False)
    stepped = [value for value in along if value is slices[0] or value in read]
    backward = Body([*stepped, *carried, *captured], code, outputs, f"{body.label}_grad")
    starts = [*carried.values(), *(Variable(outer[value]) for value in captured)]
    made = scan_loop(
        [along[value] for value in stepped], starts, backward, len(per_step), not reverse
    )
    return list(zip(map(outer.__getitem__, [*per_step, *targets, *summed]), made, strict=True))
