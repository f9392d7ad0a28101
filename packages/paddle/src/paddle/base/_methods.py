"""The methods that the variables, blocks and programs of Paddle 1 and 2 have beyond today's."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any

from paddle._refusals import refuse
from paddle.base.core import VarDesc
from paddle.base.framework import grad_var_name
from sampan.core import DenseTensor, Tensor, ops
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.dtypes import DTypeLike, as_dtype
from sampan.static import Block, Operator, Parameter, Program, Variable, create_array
from sampan.static.control_flow.tensor_array import TensorArray
from sampan.static.ir.graph import Value

_KINDS = VarDesc.VarType


def _to_string(x: object, throw_on_error: bool = False, with_details: bool = False) -> str:
    """Return a description. Nothing in it can fail or is left out, whatever the arguments."""
    return str(x)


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
    if shape is None or dtype is None or min(shape, default=1) < 1:
        raise ValueError(f"create_parameter: got {shape} and {dtype}, but needs sizes and a dtype.")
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


class _KnownCount(int):
    variable: Variable

    def __call__(self) -> Tensor:
        return ops.numel(self.variable)


class _UnknownCount(Variable):
    def __call__(self) -> Tensor:
        return self


def _size(x: Variable) -> Any:
    """Return the number of elements. In a program of Paddle 2, ``x.size()`` is its variable."""
    count = _modern_size.__get__(x)
    if x.block is None:
        return count
    if isinstance(count, Variable):
        count.__class__ = _UnknownCount
        return count
    known = _KnownCount(count)
    known.variable = x
    return known


_modern_size, Variable.size = vars(Variable)["size"], property(_size)  # type: ignore[assignment,method-assign]
_modern_create_var, Block.create_var = Block.create_var, _create_var  # type: ignore[method-assign,assignment]

_ADDED: dict[type, dict[str, Any]] = {
    Tensor: {
        "_grad_name": lambda x: grad_var_name(x.name),
        "_grad_value": _grad_value,
        "to_string": _to_string,
    },
    Variable: {
        "grad_name": property(lambda x: grad_var_name(x.name)),
        "set_need_check_feed": lambda x, checks: setattr(x, "need_check_feed", checks),
        "is_parameter": property(lambda x: isinstance(x, Parameter)),
    },
    Operator: {"desc": property(lambda operator: operator)},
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
        "global_seed": _global_seed,
    },
}

for _class, _members in _ADDED.items():
    for _name, _member in _members.items():
        if not hasattr(_class, _name):
            setattr(_class, _name, _member)
