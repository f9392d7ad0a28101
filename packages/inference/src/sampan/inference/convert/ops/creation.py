"""Ops that make tensors, random ones and arrays of them."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor, ops, to_tensor
from sampan.core.dispatch.op import using_mode
from sampan.core.ops.random import gaussian
from sampan.core.ops.shape import size_of
from sampan.inference.convert.schema import define, defines
from sampan.static import control_flow
from sampan.static.ir.builder import current_builder

_SHAPE = "shape|ShapeTensor|ShapeTensorList*"
_PLACE = "_place:p-=[0,0,'']"


def _literal(values: Any, dtype: Any) -> Tensor:
    recorder = current_builder()
    with using_mode(None):
        tensor = to_tensor(values, dtype)
    return tensor if recorder is None else recorder.constant(tensor)


@defines(
    f"full=fill_constant(; {_SHAPE}:AL value|ValueTensor:df=0.0 dtype:t {_PLACE} str_value:-s='')"
)
def _full(shape: Any, value: Any, dtype: str, text: str = "") -> Tensor:
    # The text has all the digits that the float lacks.
    if text and not isinstance(value, Tensor):
        value = int(text) if text.lstrip("-").isdigit() else float(text)
    if isinstance(value, float) and dtype == "int64" and abs(value) >= 2**63:
        value = 2**63 - 1 if value > 0 else -(2**63)
    return ops.full(shape, value, dtype)


define(
    "full_with_tensor=fill_constant(value/ValueTensor shape/ShapeTensor; dtype:t)",
    lambda value, shape, dtype: ops.full(shape, value, dtype),
)
define(f"full_int_array(; value:L dtype:t='int64' {_PLACE})", _literal)
define(f"full_like=fill_any_like(x value:f=0.0; dtype:t {_PLACE})", ops.full_like)
define("fill_zeros_like(x)", ops.zeros_like)
define("empty(shape|ShapeTensor|ShapeTensorList*:L; dtype:t)", ops.zeros)


@defines(
    "full_batch_size_like=fill_constant_batch_size_like(input; shape:I dtype:t value:df=0.0 "
    "input_dim_idx:i=0 output_dim_idx:i=0)"
)
def _full_batch(
    x: Tensor, shape: list[int], dtype: str, value: float, axis: int, to: int
) -> Tensor:
    return ops.full([*shape[:to], size_of(x, axis), *shape[to + 1 :]], value, dtype)


_VALUES = (
    f"shape:I dtype:t values:D-=[] {_PLACE} fp32_values:-F=[] fp64_values:-D=[] int32_values:-I=[] "
    "int64_values:-L=[] bool_values:-I=[]"
)


@defines(f"assign_value(; {_VALUES})", f"assign_value_(_output; {_VALUES})")
def _assign_value(shape: list[int], dtype: str, *lists: list[Any]) -> Tensor:
    return _literal(max(lists, key=len), dtype).reshape(shape)


define(
    f"arange=range(start end step; dtype:t- {_PLACE})",
    lambda start, end, step, dtype: ops.arange(start, end, step, dtype or start.dtype),
)
define(f"linspace(start stop number/Num; dtype:t {_PLACE})", ops.linspace)
define(
    f"logspace(start stop num base; dtype:t {_PLACE})",
    ops.logspace,
)
define(f"tril_indices(; rows:i cols:i offset:i=0 dtype:t='int64' {_PLACE}) out", ops.tril_indices)
define(f"triu_indices(; row:i col:i offset:i=0 dtype:t='int64' {_PLACE}) out", ops.triu_indices)
define(
    f"eye(num_rows:l num_columns:l=-1; dtype:t {_PLACE})",
    lambda rows, columns, dtype: ops.eye(rows, None if columns == -1 else columns, dtype),
)

define(
    f"uniform=uniform_random({_SHAPE}:L min:f=-1.0 max:f=1.0; dtype:t='float32' seed:i=0 {_PLACE})",
    lambda shape, low, high, dtype, seed: ops.uniform(shape, dtype, low, high, seed),
)
define(
    f"gaussian=gaussian_random({_SHAPE}:L; mean:f=0.0 std:f=1.0 seed:i=0 "
    f"dtype:t='float32' {_PLACE})",
    gaussian,
)
define(
    f"randint({_SHAPE}:L; low:i=0 high:i dtype:t='int64' {_PLACE})",
    lambda shape, low, high, dtype: ops.randint(low, high, shape, dtype),
)
define(f"randperm(; n:i dtype:t='int64' {_PLACE})", ops.randperm)
define("bernoulli(x)", ops.bernoulli)
define("poisson(x)", ops.poisson)
define("multinomial(x num_samples:i=1; replacement:b=False)", ops.multinomial)

# The readers make an array, whose dtype they alone know, and hand it to these.
define(
    "array_write_=write_to_array(array/Out x i)", lambda a, x, i: control_flow.array_write(x, i, a)
)
define("array_read=read_from_array(array/X i)", control_flow.array_read)
define("slice_array_dense(input starts:L)", lambda array, starts: array[starts[0]])
define("array_length=lod_array_length(x)", lambda x: control_flow.array_length(x).reshape([1]))
define(
    "array_to_tensor=tensor_array_to_tensor(x; axis:i=0 use_stack:b=False) Out OutIndex",
    control_flow.tensor_array_to_tensor,
)
