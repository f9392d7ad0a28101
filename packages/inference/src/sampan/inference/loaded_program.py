"""Turns a saved model into a Program."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Mapping

from sampan.core import Tensor, unique_name
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.state import keeping_idle_ops
from sampan.inference.convert.importer import SavedProgram
from sampan.inference.quantization.runner import runner_for
from sampan.inference.saved_model import input_value
from sampan.static.ir.graph import Value
from sampan.static.ir.variable import Parameter, Variable
from sampan.static.program import Program
from sampan.static.static_mode import recording_into


def as_program(saved: SavedProgram, weights: Mapping[str, Tensor] | None = None) -> Program:
    """Return a saved program as one that an Executor runs, with its variables under their names."""
    saved.require_known()
    if saved.has_training_ops:
        warnings.warn(
            f"The backward and optimizer ops in {saved.source} are left out of a model for "
            "inference. To train the program, open it with paddle.load.",
            stacklevel=3,
        )
    program = Program()
    block = program.global_block()
    for each in saved.inputs:
        variable = block._add(Variable(input_value(each)))
        variable.is_data = True
    for each in saved.state:
        spec = Spec(weights[each.name]._shape, weights[each.name].dtype) if weights else each.spec
        value = Value(each.name, spec, persistable=True)
        block._add(
            Parameter(value, trainable=each.is_trainable) if each.is_parameter else Variable(value)
        )
    with recording_into(program), unique_name.guard("loaded_"), keeping_idle_ops():
        named = saved.build(given := dict(block.vars), False)
    for name, x in named.items():
        if isinstance(x, Variable) and name not in given:
            block._add(Variable(x._value, name))
    program._fetch_names = list(saved.outputs)
    program._new_runner = functools.partial(runner_for, weights={x.name for x in saved.state})
    return program
