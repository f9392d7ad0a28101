"""Trades time for memory: the backward pass computes activations again instead of keeping them."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence

from sampan.core import Tensor
from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import same_as_first
from sampan.core.dispatch.traits import Trait
from sampan.static.ir.effects import find_mutated, has_effects, is_opaque
from sampan.static.ir.graph import Instruction, Value


@op(infer=same_as_first, traits=Trait.NO_ARITHMETIC | Trait.BARRIER | Trait.IDENTITY)
def barrier(xp: Xp, x: Array) -> Array:
    """Return ``x``. A plan never merges what follows this with what follows ``x`` itself."""
    return x


@barrier.gradient("x")
def _(grad: Tensor) -> Tensor:
    return grad


def _repeatable(
    forward: Sequence[Instruction], checkpoints: set[Value]
) -> dict[Value, tuple[int, Instruction]]:
    """Return the Values to compute again, each with the instruction for it and its position."""
    # What follows the last checkpoint is needed again at once.
    end = max((i for i, each in enumerate(forward) if checkpoints & {*each.outputs}), default=-1)
    mutated = find_mutated(forward).keys()
    return {
        value: (position, each)
        for position, each in enumerate(forward[: end + 1])
        # A random key is kept, so dropout repeats its mask, and running statistics move once.
        if not (has_effects(each) or is_opaque(each))
        and mutated.isdisjoint([*each.reads(), *each.outputs])
        for value in each.outputs
        if value not in checkpoints
    }


def with_recomputation(
    forward: Sequence[Instruction], backward: Sequence[Instruction], checkpoints: set[Value]
) -> Iterator[Instruction]:
    """Yield ``backward``, computing each activation from the checkpoints just before its use."""
    producers = _repeatable(forward, checkpoints)
    recomputed: dict[Value, Value] = {}

    def copy_of(value: Value) -> Value:
        return dataclasses.replace(value, name=f"{value.name}@RECOMPUTED", persistable=False)

    def rewired(instruction: Instruction, names: dict[Value, Value]) -> Instruction:
        arguments = instruction.op.map_inputs(lambda v, _: names.get(v, v), instruction.arguments)
        return dataclasses.replace(instruction, arguments=arguments)

    fenced: dict[Value, Value] = {}
    for instruction in backward:
        missing: dict[int, Instruction] = {}
        pending = [value for _, value in instruction.operands()]
        while pending:
            value = pending.pop()
            if (
                value in producers
                and value not in recomputed
                and producers[value][0] not in missing
            ):
                position, missing[position] = producers[value]
                pending += [operand for _, operand in missing[position].operands()]
        for _, producer in sorted(missing.items()):
            for _, value in producer.operands():
                is_activation = not value.is_state and value.constant is None
                if is_activation and value not in producers and value not in fenced:
                    fenced[value] = copy_of(value)
                    yield Instruction(barrier, [value], [fenced[value]], False, producer.location)
            outputs = list(map(copy_of, producer.outputs))
            sources = {v: recomputed.get(v) or fenced.get(v, v) for _, v in producer.operands()}
            yield dataclasses.replace(rewired(producer, sources), outputs=outputs)
            recomputed.update(
                pair for pair in zip(producer.outputs, outputs, strict=True) if pair[0] in producers
            )
        yield rewired(instruction, recomputed)
