"""Rewrites a program so that some of its ops compute in half precision."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterator

from sampan.core import DType
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.ops.copy import cast_op
from sampan.static.ir.graph import Instruction, Value
from sampan.static.operators import Phase
from sampan.static.program import Program

__all__ = ["cast_program"]


def _with_casts(instruction: Instruction, dtype: DType) -> Iterator[Instruction]:
    inputs = dict.fromkeys(value for _, value in instruction.operands())
    halves = {
        value: dataclasses.replace(
            value,
            name=f"{value.name}.cast_{dtype.label}",
            spec=Spec(value.spec.shape, dtype),
            constant=None,
            source=None,
            persistable=False,
        )
        for value in (*inputs, *instruction.outputs)
        if value.spec.dtype is DType.FLOAT32
    }

    def cast(source: Value, target: Value) -> Instruction:
        return Instruction(
            cast_op, [source, target.spec.dtype], [target], False, instruction.location
        )

    yield from (cast(value, halves[value]) for value in inputs if value in halves)
    yield dataclasses.replace(
        instruction,
        arguments=instruction.op.map_inputs(lambda v, _: halves.get(v, v), instruction.arguments),
        outputs=[halves.get(value, value) for value in instruction.outputs],
    )
    yield from (cast(halves[value], value) for value in instruction.outputs if value in halves)


def cast_program(
    program: Program, dtype: DType, ops: Collection[str], spared: Collection[str]
) -> None:
    """Make the named forward ops compute in ``dtype``, unless they touch a ``spared`` variable.

    Their results are converted back, so every variable keeps its dtype.
    """

    def rewritten(instruction: Instruction) -> list[Instruction]:
        touched = (value.name for value in (*instruction.reads(), *instruction.outputs))
        is_wanted = instruction.op.name in ops and not any(name in spared for name in touched)
        if is_wanted and not instruction.mutates():
            return list(_with_casts(instruction, dtype))
        return [instruction]

    for operator in program.global_block().ops:
        if operator.phase is Phase.FORWARD:
            operator.instructions = [x for each in operator.instructions for x in rewritten(each)]
    program._changed()
