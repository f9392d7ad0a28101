"""Variables that are declared without a shape, as by ``create_tensor``.

One counts as a vector of unknown length until an assignment or a feed tells better.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence

from sampan.core import ops
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.static.ir.builder import GraphBuilder
from sampan.static.ir.graph import Instruction, Value, substitute
from sampan.static.ir.variable import Variable
from sampan.static.program import Program

# Attributes that were worked out from the rank of an input.
_BY_RANK = frozenset({"axes", "axis", "dim", "perm"})


def is_unused(program: Program, value: Value, history: Callable[[], Sequence[Instruction]]) -> bool:
    """Return whether ``value`` is a placeholder that nothing has used yet."""
    is_placeholder = program._placeholders.get(value.name) is value
    return is_placeholder and not any(value in each.reads() for each in history())


def fit_placeholder(program: Program, variable: Variable, spec: Spec) -> None:
    """Give an unused placeholder the shape of what is assigned to it."""
    value = variable._value
    if value.persistable:
        value.spec = Spec(spec.shape, spec.dtype)
        program._initializes.add(value.name)
    elif spec.ndim != value.spec.ndim and (producer := variable.op) is not None:
        with using_mode(builder := GraphBuilder()):
            ops.zeros([1] * spec.ndim, value.spec.dtype)
        value.spec = Spec([UNKNOWN] * spec.ndim, value.spec.dtype)
        (zeros,) = builder.instructions
        producer.instructions = [
            dataclasses.replace(zeros, outputs=[value]) if value in each.outputs else each
            for each in producer.instructions
        ]
    variable._point_at(value)


def require_fed(
    unfed: Collection[Value], instructions: Sequence[Instruction], fetches: Sequence[Value]
) -> None:
    """Raise if a placeholder that has no value is used, other than by a branch or a loop."""
    plain = (each for each in instructions if not each.subgraphs())
    for value in [*fetches, *(v for each in plain for v in each.reads())] if unfed else ():
        if value in unfed:
            raise ValueError(f"The run needs {value.name}, which was neither fed nor assigned.")


def with_ranks(
    instructions: Sequence[Instruction], ranks: Mapping[Value, int]
) -> tuple[list[Instruction], dict[Value, Value]]:
    """Record the code again for placeholders of these ranks. Return it, and the new Values."""
    new = {
        value: dataclasses.replace(value, spec=Spec([UNKNOWN] * rank, value.spec.dtype))
        for value, rank in ranks.items()
    }
    builder = GraphBuilder()
    for each in instructions:
        if all(new.get(v, v).spec.ndim == v.spec.ndim for v in each.reads()):
            builder.emit(substitute(each, new))
            continue
        if each.subgraphs() or not _BY_RANK.isdisjoint(p.name for p in each.op.parameters):
            fed = ", ".join(f"{value.name} has {rank} axes" for value, rank in ranks.items())
            raise ValueError(
                f"{each.op.name} was built for a vector, but the fed {fed}. Declare its shape "
                f"with data.\n  {each.location}"
            )
        arguments = substitute(each, new).arguments
        with using_mode(builder):
            made = each.op(*each.op.map_inputs(lambda v, _: v and Variable(v), arguments))
        results = made if each.returns_list else [made]
        for old, result in zip(each.outputs, results, strict=True):
            value = new[old] = result._value
            value.name, value.persistable = old.name, old.persistable
    return builder.instructions, new
