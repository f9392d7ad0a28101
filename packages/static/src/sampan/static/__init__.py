"""Static programs: built once from the same ops as eager code, and run many times."""

from sampan.static._backward import append_backward, gradients
from sampan.static._building import (
    data,
    default_main_program,
    default_startup_program,
    disable_static,
    enable_static,
    in_static_mode,
    name_scope,
    program_guard,
)
from sampan.static._datasets import FetchHandler
from sampan.static._executor import CompiledProgram, Executor
from sampan.static._input_spec import InputSpec
from sampan.static._program import Block, Operator, Program
from sampan.static._recompute_optimizer import RecomputeOptimizer
from sampan.static._scopes import global_scope, scope_guard
from sampan.static._variable import Parameter, Variable
from sampan.static.control import (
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
