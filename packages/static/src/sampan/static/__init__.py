"""Static programs: built once from the same ops as eager code, and run many times."""

from typing import TYPE_CHECKING

from sampan.core import lazy as _lazy
from sampan.static import sparse_grad  # noqa: F401  (It gives variables their rows.)
from sampan.static.ir.builder import GraphBuilder as _GraphBuilder
from sampan.static.ir.variable import Parameter, Variable
from sampan.static.scope import global_scope, scope_guard

_GraphBuilder.implemented_in("sampan.static.control_flow", "collect_while", "scan")

# A predictor needs only graphs and their runner, so the rest loads on first use.
_NAMES = {
    "backward": "append_backward gradients",
    "control_flow": "TensorArray array_length array_read array_write case cond create_array "
    "switch_case tensor_array_to_tensor while_loop",
    "datasets": "FetchHandler",
    "executor": "CompiledProgram Executor",
    "ir.input_spec": "InputSpec",
    "operators": "Operator",
    "program": "Block Program default_main_program default_startup_program program_guard",
    "recompute_optimizer": "RecomputeOptimizer",
    "static_mode": "data disable_static enable_static in_static_mode name_scope",
}

if TYPE_CHECKING:
    from sampan.static.backward import append_backward, gradients
    from sampan.static.control_flow import (
        TensorArray,
        array_length,
        array_read,
        array_write,
        case,
        cond,
        create_array,
        switch_case,
        tensor_array_to_tensor,
        while_loop,
    )
    from sampan.static.datasets import FetchHandler
    from sampan.static.executor import CompiledProgram, Executor
    from sampan.static.ir.input_spec import InputSpec
    from sampan.static.operators import Operator
    from sampan.static.program import (
        Block,
        Program,
        default_main_program,
        default_startup_program,
        program_guard,
    )
    from sampan.static.recompute_optimizer import RecomputeOptimizer
    from sampan.static.static_mode import (
        data,
        disable_static,
        enable_static,
        in_static_mode,
        name_scope,
    )
else:
    __getattr__, __dir__ = _lazy.attach(
        __name__, {name: home for home, names in _NAMES.items() for name in names.split()}
    )

__all__ = [
    "Block",
    "CompiledProgram",
    "Executor",
    "FetchHandler",
    "InputSpec",
    "Operator",
    "Parameter",
    "Program",
    "RecomputeOptimizer",
    "TensorArray",
    "Variable",
    "append_backward",
    "array_length",
    "array_read",
    "array_write",
    "case",
    "cond",
    "create_array",
    "data",
    "default_main_program",
    "default_startup_program",
    "disable_static",
    "enable_static",
    "global_scope",
    "gradients",
    "in_static_mode",
    "name_scope",
    "program_guard",
    "scope_guard",
    "switch_case",
    "tensor_array_to_tensor",
    "while_loop",
]
