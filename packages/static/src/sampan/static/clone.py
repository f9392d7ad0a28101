"""Gives a clone Values of its own, so that flags set on its variables leave the original alone."""

from __future__ import annotations

import copy
import dataclasses
import functools

from sampan.static.ir.graph import Instruction, Value, substitute
from sampan.static.program import BackwardPass, Program


def separate(program: Program) -> None:
    """Replace each Value with a copy. Bodies keep theirs, as they take their inputs by position."""

    @functools.cache
    def twin(value: Value) -> Value:
        if value.constant is not None:
            return value
        made = copy.copy(value)
        made.lod = tuple(map(twin, value.lod))
        return made

    @functools.cache
    def rewired(instruction: Instruction) -> Instruction:
        reading = substitute(instruction, {value: twin(value) for value in instruction.reads()})
        return dataclasses.replace(reading, outputs=list(map(twin, instruction.outputs)))

    @functools.cache
    def derived(backward: BackwardPass) -> BackwardPass:
        seeds = [(twin(target), twin(seed)) for target, seed in backward.seeds]
        sets = (backward.sources, backward.stops, backward.passing)
        sources, stops, passing = (list(map(twin, each)) for each in sets)
        grads = {twin(value): twin(grad) for value, grad in backward.grads.items()}
        return BackwardPass(seeds, sources, stops, passing, grads)

    for operator in program.global_block().ops:
        operator.instructions = list(map(rewired, operator.instructions))
        operator.for_test = operator.for_test and list(map(rewired, operator.for_test))
        operator.backward = operator.backward and derived(operator.backward)
    for variable in program.list_vars():
        variable._point_at(twin(variable._value))
    program._outside = {key: twin(value) for key, value in program._outside.items()}
    program._placeholders = {name: twin(value) for name, value in program._placeholders.items()}
