"""The methods that Paddle 1.8's tensors, blocks and programs have beyond today's."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

from paddle._refusals import refuse
from paddle.base.core import VarDesc
from paddle.base.framework import grad_var_name
from paddle.fluid._adapting import recorder_for
from sampan.core import DenseTensor, Tensor
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.dtypes import DTypeLike, as_dtype
from sampan.static import Block, Parameter, Program, Variable, create_array
from sampan.static.control_flow.tensor_array import TensorArray
from sampan.static.ir.graph import Value

_KINDS = VarDesc.VarType


def _to_string(x: object, throw_on_error: bool = False, with_details: bool = False) -> str:
    """Return a description. Nothing in it can fail or is left out, whatever the arguments."""
    return str(x)


def _kind(x: Any) -> Any:
    return _KINDS.SELECTED_ROWS if x.is_selected_rows() else _KINDS.LOD_TENSOR


def _grad_value(x: Tensor) -> DenseTensor:
    if x.grad is None:
        raise ValueError(f"{x.name} has no gradient. Call backward first.")
    return DenseTensor(x.grad)


def _iter_parameters(block: Block) -> Iterator[Parameter]:
    return iter(block.all_parameters())


def _create_parameter(
    block: Block,
    *,
    name: str,
    shape: Sequence[int],
    dtype: DTypeLike,
    initializer: Any = None,
    **settings: Any,
) -> Variable:
    """Add a parameter. An ``initializer`` gives it its value in the startup program."""
    if not shape or min(shape) < 1:
        raise ValueError(f"create_parameter: shape is {shape}, but needs sizes of at least 1.")
    rate, _ = settings.pop("optimize_attr", {}), settings.pop("lod_level", 0)
    made = block._add(
        Parameter(Value(name, Spec(shape, as_dtype(dtype)), persistable=True), **rate, **settings)
    )
    if initializer is not None:
        initializer(made, block)
    return made


def _clone_variable(block: Block, var: Variable, force_persistable: bool = True) -> Variable:
    """Declare another program's variable here, so that the scope shares it by name."""
    if var.persistable or not force_persistable:
        return block._add(var._copy_handle())
    return block.create_var(var.name, var.shape, var.dtype, persistable=True)


def _remove_var(block: Block, name: str) -> None:
    del block.vars[block.var(name).name]
    block.program._changed()


def _global_seed(program: Program, seed: int = 0) -> None:
    program.random_seed = seed


def _move_to_block(program: Program, index: int) -> None:
    """Go to the parent block, or back. Decoders do so to fill a cache once, before their loop.

    A body has no Block of its own here, so scripts see the index 0 and the parent -1 in it.
    """
    stack = vars(program).setdefault("_hoisting", contextlib.ExitStack())
    stack.close()
    if index < 0:
        stack.enter_context(recorder_for("current_block_idx").hoisting())


@functools.wraps(Block.create_var, ("__name__", "__qualname__"))
def _create_var(
    block: Block, *args: Any, type: Any = None, lod_level: int = 0, **kwargs: Any
) -> Any:
    """Do today's `create_var`. A result brings its own LoD, so ``lod_level`` is a hint."""
    if type is _KINDS.LOD_TENSOR_ARRAY:
        return create_array(kwargs.get("dtype", "float32"))
    if type not in (None, _KINDS.LOD_TENSOR):
        refuse("create_var", f"variables of the type {type}")
    return _modern_create_var(block, *args, **kwargs)


_modern_create_var, Block.create_var = Block.create_var, _create_var  # type: ignore[method-assign,assignment]

_ADDED: dict[type, dict[str, Any]] = {
    Tensor: {
        "_grad_name": lambda x: grad_var_name(x.name),
        "_grad_value": _grad_value,
        "to_string": _to_string,
        "type": property(_kind),
    },
    Variable: {"grad_name": property(lambda x: grad_var_name(x.name))},
    TensorArray: {"name": property(lambda x: x._parts[0].name), "type": _KINDS.LOD_TENSOR_ARRAY},
    DenseTensor: {"_to_dlpack": lambda x: x._tensor.__dlpack__()},
    Block: {
        "_clone_variable": _clone_variable,
        "_find_var_recursive": lambda block, name: block.vars.get(name),
        "_remove_var": _remove_var,
        "_var_recursive": Block.var,
        "create_parameter": _create_parameter,
        "iter_parameters": _iter_parameters,
        "to_string": _to_string,
    },
    Program: {
        "_inference_optimize": lambda program, prune_read_op=True: program.clone(for_test=True),
        "current_block_idx": property(lambda program: 0, _move_to_block),
        "global_seed": _global_seed,
    },
}

for _class, _members in _ADDED.items():
    for _name, _member in _members.items():
        if not hasattr(_class, _name):
            setattr(_class, _name, _member)
