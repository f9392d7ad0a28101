"""Gives an input the LoD that a later layer needs, since Paddle reads one from any feed."""

from __future__ import annotations

from collections.abc import Sequence

from sampan.core import DType, Tensor
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.static.control_flow.tensor_array import array_read_op, update_lod
from sampan.static.control_flow.while_loop import first_values
from sampan.static.ir.builder import current_builder, inherits_lod
from sampan.static.ir.graph import Instruction, Value
from sampan.static.program import default_main_program
from sampan.static.static_mode import ProgramBuilder


def _source(value: Value, code: Sequence[Instruction], inputs: set[Value]) -> Value | None:
    """Return the input whose LoD ``value`` has, or would have if that were declared."""
    makers = {output: each for each in code for output in each.outputs}
    stack, seen = [value], set()
    while stack:
        if (at := stack.pop()) in seen or at.lod != value.lod:
            continue
        seen.add(at)
        if at in inputs:
            return at
        if at in first_values:
            stack.append(first_values[at])
        elif (maker := makers.get(at)) and not (maker.subgraphs() or maker.op is array_read_op):
            operands = [each for _, each in maker.operands()]
            # Otherwise a layer has used the LoD up, as pooling does.
            if at.lod or not any(each.lod for each in operands):
                stack += [each for each in reversed(operands) if inherits_lod(at, each)]
    return None


def declare_lod(x: Tensor, levels: int) -> None:
    """Add outer levels to the input that ``x`` comes from, until ``x`` has so many, if it can."""
    if not isinstance(builder := current_builder(), ProgramBuilder):
        return
    value, program = builder.value_of(x), default_main_program()
    if len(old := value.lod) >= levels:
        return
    code, inputs = builder.history(), {v._value for v in program.list_vars() if v.is_data}
    if (source := _source(value, code, inputs)) is None:
        return
    for level in range(len(old), levels):
        source.lod = Value(f"{source.name}@LOD{level}", Spec([UNKNOWN], DType.INT64)), *source.lod
    heirs = {source}

    def has_inherited(each: Value) -> bool:
        if each.lod == old and each in first_values and has_inherited(first_values[each]):
            heirs.add(each)
            each.lod = source.lod
        return each in heirs

    for each in code:
        given = [operand for _, operand in each.operands() if has_inherited(operand)]
        if given and not (each.subgraphs() or update_lod(each)):
            for output in each.outputs:
                if output.lod == old and inherits_lod(output, given[0]):
                    heirs.add(output)
                    output.lod = source.lod
    has_inherited(value)
    program._changed()
