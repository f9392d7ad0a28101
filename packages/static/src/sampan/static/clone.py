"""Gives a clone Values of its own, so that flags set on its variables leave the original alone."""

from __future__ import annotations

import copy
import dataclasses
import functools
from collections.abc import Callable, Sequence

from sampan.static.ir.graph import Instruction, Value, substitute
from sampan.static.ir.variable import Variable
from sampan.static.operators import BackwardPass, Operator


def copy_values(
    operators: Sequence[Operator], variables: Sequence[Variable]
) -> Callable[[Value], Value]:
    """Replace each of their Values with a copy, and return what maps a Value to its copy.

    Subgraphs keep theirs, as they take their inputs by position.
    """

    @functools.cache
    def copy_of(value: Value) -> Value:
        if value.constant is not None:
            return value
        made = copy.copy(value)
        made.lod = tuple(map(copy_of, value.lod))
        return made

    @functools.cache
    def rewired(instruction: Instruction) -> Instruction:
        reading = substitute(instruction, {value: copy_of(value) for value in instruction.reads()})
        return dataclasses.replace(reading, outputs=list(map(copy_of, instruction.outputs)))

    @functools.cache
    def derived(backward: BackwardPass) -> BackwardPass:
        seeds = [(copy_of(target), copy_of(seed)) for target, seed in backward.seeds]
        sets = (backward.sources, backward.stops, backward.passing)
        sources, stops, passing = (list(map(copy_of, each)) for each in sets)
        grads = {copy_of(value): copy_of(grad) for value, grad in backward.grads.items()}
        return BackwardPass(seeds, sources, stops, passing, grads)

    for operator in operators:
        operator.instructions = list(map(rewired, operator.instructions))
        operator.for_test = operator.for_test and list(map(rewired, operator.for_test))
        operator.backward = operator.backward and derived(operator.backward)
    for variable in variables:
        variable._point_at(copy_of(variable._value))
    return copy_of
