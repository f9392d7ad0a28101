"""Makes one kernel of any op with the trait ELEMENTWISE, and of a plan's chain of such ops.

A primitive needs a C++ expression in the tables below. A composite is traced through its body, so
it needs nothing. A call that neither serves runs as it would without this module.
"""

from __future__ import annotations

import numbers
import string
from collections.abc import Sequence
from typing import Any

from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.op import Op, Role
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType
from sampan.core.ops.shape import broadcast_tensors
from sampan.core.tensor import Tensor
from sampan.cuda.elementwise import Input, apply, number, wide_dtype
from sampan.cuda.launcher import Launcher
from sampan.cuda.library import UnsupportedError
from sampan.cuda.nvrtc import C_TYPES
from sampan.cuda.views import View
from sampan.kernels import _native

# A field is one of the op's parameters. These serve every real dtype that inference admits.
_EXPRESSIONS = {
    "add": "{x} + {y}",
    "subtract": "{x} - {y}",
    "multiply": "{x} * {y}",
    "divide": "{x} / {y}",
    "floor_divide": "floor_quotient({x}, {y}, faults)",
    "remainder": "floor_remainder({x}, {y}, faults)",
    "maximum": "larger({x}, {y})",
    "minimum": "smaller({x}, {y})",
    "scale": "{x} * {scale} + {bias}",
    "clip": "clipped({x}, {min}, {max}, faults)",
    "neg": "0 - {x}",
    "square": "{x} * {x}",
    "relu": "larger({x}, decltype({x}){{0}})",
    "abs": "is_negative({x}) ? -{x} : {x}",
    "sign": "({x} != 0) - 2 * is_negative({x})",
    "cast": "{x}",
    "clone": "{x}",
    "where": "{condition} ? {x} : {y}",
    "equal": "{x} == {y}",
    "not_equal": "{x} != {y}",
    "less_than": "{x} < {y}",
    "less_equal": "{x} <= {y}",
    "greater_than": "{x} > {y}",
    "greater_equal": "{x} >= {y}",
    "logical_and": "{x} && {y}",
    "logical_or": "{x} || {y}",
    "logical_xor": "!{x} != !{y}",
    "logical_not": "!{x}",
    "bitwise_and": "{x} & {y}",
    "bitwise_or": "{x} | {y}",
    "bitwise_xor": "{x} ^ {y}",
    "bitwise_not": "kIsSame<decltype({x}), const bool> ? !{x} : ~Index{{{x}}}",
}

_FUNCTIONS = """exp expm1 log log2 log10 log1p sqrt rsqrt sin cos tan asin acos atan sinh cosh tanh
asinh acosh atanh erf floor ceil isnan isinf isfinite signbit sigmoid lgamma"""

# These serve floating-point inputs alone, for which they come first.
_FLOATING_EXPRESSIONS = {name: f"{name}({{x}})" for name in _FUNCTIONS.split()} | {
    "neg": "-{x}",
    "abs": "fabs({x})",
    "sign": "{x} > 0 ? 1 : {x} < 0 ? -1 : {x} == 0 ? 0 : {x}",
    "trunc": "trunc({input})",
    "reciprocal": "1 / {x}",
    "pow": "pow({x}, {y})",
    "atan2": "atan2({x}, {y})",
    "hypot": "hypot({x}, {y})",
    "copysign": "copysign({x}, {y})",
    "logaddexp": "larger({x}, {y}) + log1p(exp({x} == {y} ? 0 : -fabs({x} - {y})))",
    "leaky_relu": "{x} < 0 ? {x} * {negative_slope} : {x}",
    "hardtanh": "smaller(larger({x}, {min}), {max})",
}


class _Tracer:
    """A mode that writes a C++ statement for each op, on stand-ins for the tensors."""

    def __init__(self) -> None:
        self.inputs: dict[str, Input] = {}
        self.statements: list[str] = []
        self.names: dict[Tensor, str] = {}

    def _stand_in(self, name: str, dtype: DType) -> Tensor:
        tensor: Tensor = _native.shared_zeros([], dtype.code)
        self.names[tensor] = name
        return tensor

    def take(self, given: Input) -> str:
        self.inputs[name := f"x{len(self.inputs)}"] = given
        return name

    def stand_in_for(self, x: View | None) -> Tensor | None:
        return None if x is None else self._stand_in(self.take(x), x.dtype)

    def _operand(self, value: Any, dtype: DType) -> str:
        """Return the C++ for a tensor or a number, as the op computes on it."""
        if isinstance(value, numbers.Real):
            return self.take(number(value, dtype))
        if not isinstance(value, Tensor) or value not in self.names:
            raise UnsupportedError(f"A kernel cannot take a {type(value).__name__} from outside.")
        if wide_dtype(value.dtype) is wide_dtype(dtype):
            return self.names[value]
        return self.names[self._define(self.names[value], dtype)]

    def _define(self, expression: str, dtype: DType) -> Tensor:
        name = f"v{len(self.statements)}"
        # Half precision stays in float, and is rounded once, when it is stored.
        self.statements.append(
            f"const auto {name} = narrow<{C_TYPES[wide_dtype(dtype)]}>({expression});"
        )
        return self._stand_in(name, dtype)

    def __call__(self, op: Op[Any], arguments: Sequence[Any]) -> Any:
        if op is broadcast_tensors:
            return list(arguments[0])
        inference = op.infer(*arguments)
        dtypes = [*inference.promoted, *(spec.dtype for spec in inference.outputs)]
        if Trait.ELEMENTWISE not in op.traits or not all(map(C_TYPES.__contains__, dtypes)):
            raise UnsupportedError(f"{op.name} is not elementwise on real numbers.")
        named = {each.name: value for each, value in zip(op.parameters, arguments, strict=True)}
        tensors = [each.name for each in op.parameters if each.role is not Role.ATTRIBUTE]
        types = dict(
            zip(tensors, inference.promoted or [named[n].dtype for n in tensors], strict=True)
        )
        is_floating = all(dtype.is_floating_point for dtype in types.values())
        template = (is_floating and _FLOATING_EXPRESSIONS.get(op.name)) or _EXPRESSIONS.get(op.name)
        if template is None:
            return self.trace(op, arguments)
        fields = {
            field: self._operand(named[field], types.get(field, types[tensors[0]]))
            for field in dict.fromkeys(f for _, f, _, _ in string.Formatter().parse(template) if f)
        }
        return self._define(template.format(**fields), inference.outputs[0].dtype)

    def trace(self, op: Op[Any], arguments: Sequence[Any]) -> Any:
        if not op.is_composite:
            raise UnsupportedError(f"{op.name} has no expression.")
        with using_mode(self):
            return op.body(*arguments)


def fuse(go: Launcher, op: Op[Any], arguments: Sequence[Any]) -> None:
    """Launch an elementwise op, or else a composite of them, as one kernel."""
    tracer = _Tracer()
    stand_ins = op.map_inputs(lambda x, _: tracer.stand_in_for(x), arguments)
    result = (tracer if Trait.ELEMENTWISE in op.traits else tracer.trace)(op, stand_ins)
    made = result if isinstance(result, list) else [result]
    if not all(each in tracer.names for each in made):
        raise UnsupportedError(f"{op.name} returns a tensor from outside.")
    results = [(y, tracer.names[each]) for y, each in zip(go.outputs, made, strict=True)]
    apply(go, op.name, results, "\n".join(tracer.statements), **tracer.inputs)  # type: ignore[arg-type]
