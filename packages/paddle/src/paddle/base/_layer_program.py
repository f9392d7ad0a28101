"""Records a dynamic Layer into a Program that shows Paddle's ops, which PaddleSlim walks."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from paddle.base._described_operators import describe
from sampan import core
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.state import keeping_idle_ops
from sampan.static.ir.graph import Value
from sampan.static.ir.variable import Parameter, Variable
from sampan.static.program import default_main_program
from sampan.static.static_mode import ProgramBuilder, in_static_mode


class _LayerBuilder(ProgramBuilder):
    """Declares each tensor that has values as a persistable variable of its name."""

    def value_of(self, tensor: core.Tensor) -> Value:
        if isinstance(tensor, Variable):
            return super().value_of(tensor)
        block, spec = default_main_program().global_block(), Spec(tensor.shape, tensor.dtype)
        if not block.has_var(tensor.name):
            value = Value(tensor.name, spec, persistable=True, stop_gradient=tensor.stop_gradient)
            is_parameter = isinstance(tensor, core.Parameter)
            trains = not tensor.stop_gradient
            block._add(Parameter(value, trainable=trains) if is_parameter else Variable(value))
        return block.var(tensor.name)._value


@contextlib.contextmanager
def _to_static_mode_guard_(is_to_static: bool = True) -> Iterator[None]:
    """In static mode, let the block call layers that were made in dynamic mode."""
    if not (is_to_static and in_static_mode()):
        yield
        return
    block = default_main_program().global_block()
    with using_mode(_LayerBuilder()), keeping_idle_ops():
        yield
    describe(block)


# The strides of a graph are never checked against those of dynamic mode.
_stride_in_no_check_dy2st_diff = contextlib.nullcontext
