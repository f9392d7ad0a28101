"""Specializes a graph to the dtypes and ranks of a run, and folds what sizes alone decide."""

from __future__ import annotations

import contextlib
import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any

from sampan.core import Tensor, ops, to_tensor
from sampan.core.backends.base import current_backend
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.op import Op, Parameter
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType
from sampan.core.ops.assertions import checked
from sampan.core.symbolic import Dim, Expr, is_known
from sampan.static.ir.builder import GraphBuilder
from sampan.static.ir.constants import constant, symbolic_zeros
from sampan.static.ir.effects import Mutated, has_effects, is_opaque
from sampan.static.ir.graph import DynamicInt, Graph, Instruction, Value, free_values, map_dynamic
from sampan.static.ir.symbolic import infer_elements
from sampan.static.ir.variable import Variable
from sampan.static.passes.shape_env import KernelKind, ShapeEnv
from sampan.static.passes.shape_guards import map_sizes
from sampan.static.passes.size_program import Register

# A plan keeps what it has folded, so only small results are worth it.
MAX_FOLDED = 4096


class _DependsOnDataError(Exception):
    """A size is not known until the run."""


def _outputs(op: Op[Any], arguments: Sequence[Any]) -> Sequence[Tensor]:
    result = op(*arguments)
    return result if isinstance(result, list) else [result]


def _shapes_of(tensors: Sequence[Tensor]) -> tuple[tuple[int, ...], ...]:
    return tuple([x._shape for x in tensors])


def _from_elements(elements: Sequence[int], shape: Sequence[int], dtype: DType) -> Tensor:
    return to_tensor(elements, dtype).reshape(shape)


def _is_small(shapes: Sequence[Sequence[int]]) -> bool:
    return sum(map(math.prod, shapes)) <= MAX_FOLDED


class Specializer:
    """Copies instructions one by one, with ``tensors`` as the example of their inputs.

    An input's size becomes a symbol unless it is the number that the graph declares. So does the
    integer in an input that serves as an attribute.
    """

    def __init__(self, tensors: Mapping[Value, Tensor], mutated: Mutated) -> None:
        self._tensors, self._originally_mutated = tensors, mutated
        self._copies: dict[Value, Value] = {}
        self._instructions: list[Instruction] = []
        self._input_sizes: dict[tuple[Any, int], Expr] = {}
        self._integers: dict[Value, Expr] = {}
        self._by_register: dict[Register, Value] = {}
        self.mutated: dict[Value, Value] = {}
        self.sizes = ShapeEnv()

    def add(self, instruction: Instruction) -> bool:
        """Copy an instruction, unless its sizes depend on data. Raise if it is invalid."""
        if is_opaque(instruction):
            return False
        try:
            self._add(instruction)
        except _DependsOnDataError:
            return False
        return True

    def graph(self, inputs: Sequence[Value], outputs: Sequence[Value]) -> Graph:
        """Return the copies, as a function between the copies of the given Values."""
        copy = self._copy_of
        return Graph(list(map(copy, inputs)), self._instructions, list(map(copy, outputs)))

    def integer(self, value: Value) -> Dim:
        """Return the one element of a Value that serves as an attribute."""
        copy, program = self._copy_of(value), self.sizes.program
        if copy.constant is not None:
            return copy.constant._as_attribute()
        if copy.elements is not None:
            return copy.elements.item()  # type: ignore[no-any-return]
        if copy not in self._integers:
            if copy in self.sizes.derived:
                register = self.sizes.apply(Tensor._as_attribute, copy)
            elif value in self._tensors and value not in self._originally_mutated:
                register = program.input(self._tensors[value]._as_attribute())
            else:
                raise _DependsOnDataError
            self._integers[copy] = self.sizes.symbol(register, signed=True)
        return self._integers[copy]

    def _copy_of(self, value: Value) -> Value:
        if value.constant is not None:
            return value
        if value not in self._copies:
            tensor = self._tensors[value]
            is_declared = len(value.shape) == tensor.ndim
            declared = value.shape if is_declared else [(value, n) for n in range(tensor.ndim)]
            shape = list(map(self._input_size, declared, tensor._shape))
            self._define(value, Spec(shape, tensor.dtype))
        return self._copies[value]

    def _input_size(self, declared: Any, size: int) -> Dim:
        """Sizes that the graph declares equal share a symbol, as long as they are equal."""
        if declared == size:
            return size
        if (declared, size) not in self._input_sizes:
            register = self.sizes.program.input(size)
            self._input_sizes[declared, size] = self.sizes.adopt(declared, register)
        return self._input_sizes[declared, size]

    def _define(self, value: Value, spec: Spec) -> Value:
        copy = self._copies[value] = Value(value.name, spec)
        if value in self._originally_mutated:
            self.mutated[copy] = self._originally_mutated[value]
        for size in copy.shape:
            # No kernel takes an empty tensor, so the choices made for one suit only its like.
            if isinstance(size, Expr) and self.sizes.example(size) == 0:
                self.sizes.assumptions[self.sizes.apply(operator.eq, size, 0)] = None
        return copy

    def _arguments(self, instruction: Instruction) -> list[Any]:
        op = instruction.op

        def operand(value: Value | None, parameter: Parameter) -> Value | None:
            if value is None:
                return None
            copy = self._copy_of(value)
            is_like = parameter.name == "like" and parameter.is_constant
            if is_like or Trait.SHAPE_ONLY in op.traits:
                return self.sizes.zeros(copy.shape, copy.spec.dtype)
            return copy

        def integer(dynamic: DynamicInt) -> Dim:
            return self.integer(dynamic.value)

        arguments = op.map_inputs(operand, instruction.arguments)
        if instruction.dynamic_ints():
            for at in op.attribute_positions:
                arguments[at] = map_dynamic(integer, arguments[at])
        return arguments

    def _is_as_declared(self, original: Instruction) -> bool:
        """Return whether the copy has the original's sizes, so that it needs no new inference."""
        return not original.dynamic_ints() and all(
            self._copy_of(value).shape == value.shape for value in original.reads()
        )

    def _add(self, original: Instruction) -> None:
        op, arguments = original.op, self._arguments(original)
        example, kind = self.sizes.choose(op, arguments)
        shapes = [spec.shape for spec in example.outputs]
        is_mutated = not self._originally_mutated.keys().isdisjoint(original.outputs)
        is_pure = not (has_effects(original) or is_mutated)
        if any(UNKNOWN in shape for shape in shapes):
            specs = self._measure(original.with_arguments(arguments)) if is_pure else None
            if specs is None:
                raise _DependsOnDataError
            shapes = map_sizes(self.sizes.example, [spec.shape for spec in specs])
        else:
            known = original.outputs if self._is_as_declared(original) else ()
            specs = self.sizes.infer(op, arguments, example, known)
        outputs = [self._define(*pair) for pair in zip(original.outputs, specs, strict=True)]
        copy = Instruction(op, arguments, outputs, original.returns_list, original.location)
        if kind == KernelKind.VIEW and (viewed := next(copy.operands())[1]) in self.mutated:
            self.mutated[outputs[0]] = self.mutated[viewed]

        results = None
        if is_pure and self.mutated.keys().isdisjoint(outputs):
            results = self._bypass(copy)
            if not results and (kind == KernelKind.VIEW or _is_small(shapes)):
                results = self._fold(copy, kind)
            has_kernel = kind or current_backend().has_kernel(op)
            if not results and op.is_composite and (not has_kernel or Trait.DECOMPOSE in op.traits):
                results = self._decompose(copy)
        if results:
            self._copies.update(zip(original.outputs, results, strict=True))
        else:
            self._instructions.append(copy)

    def _bypass(self, instruction: Instruction) -> list[Value] | None:
        """Return the outputs of an instruction that has nothing to compute."""
        op, output = instruction.op, instruction.outputs[0]
        if op is symbolic_zeros:
            return [self.sizes.zeros(output.shape, output.spec.dtype)]
        if Trait.IDENTITY_IF_SAME_SHAPE in op.traits:
            _, x = next(instruction.operands())
            is_like = x not in self.mutated and x.spec.dtype == output.spec.dtype
            if is_like and self.sizes.same_shape(x.shape, output.shape):
                return [x]
        return None

    def _evaluate(self, instruction: Instruction) -> Register | None:
        """Return the register of the outputs, if they follow from sizes and constants."""
        derived = self.sizes.derived
        if all(v.constant is not None or v in derived for _, v in instruction.operands()):
            # One that fails is left to fail at run time, which tells where it was made.
            with contextlib.suppress(Exception):
                return self.sizes.apply(_outputs, instruction.op, instruction.arguments)
        return None

    def _measure(self, instruction: Instruction) -> list[Spec] | None:
        """Return the outputs of an op such as ``arange``, whose inputs' values give its sizes."""
        sizes, program = self.sizes, self.sizes.program
        if (outputs := self._evaluate(instruction)) is None:
            return None
        found = program.apply(_shapes_of, outputs)
        shapes: Any = list(map(list, program.examples[found]))
        if not _is_small(shapes):
            return None
        if not _is_constant(instruction):
            told = sizes.symbolic_shapes(instruction.op, instruction.arguments, shapes)
            shapes = told or sizes.symbols_for(found)
            sizes.assumptions[program.apply(operator.eq, found, sizes.register(shapes))] = None
        return [Spec(s, x.dtype) for s, x in zip(shapes, program.examples[outputs], strict=True)]

    def _fold(self, instruction: Instruction, kind: int) -> list[Value] | None:
        """Return outputs that are constants, or that each plan computes when it is made."""
        sizes, program, outputs = self.sizes, self.sizes.program, instruction.outputs
        if (results := self._evaluate(instruction)) is None:
            return None
        if _is_constant(instruction):
            return list(map(constant, program.examples[results]))
        if instruction.op is checked:
            # Its result may be known from the symbols, but each plan must still pass the check.
            sizes.assumptions[program.apply(bool, results)] = None
        if is_known(*instruction.arguments):
            infer_elements(instruction)
        for at, value in enumerate(outputs):
            if value.elements is None:
                register = program.apply(operator.getitem, results, program.constant(at))
            else:
                elements = tuple(value.elements.flat)
                register = sizes.apply(_from_elements, elements, value.shape, value.spec.dtype)
                if is_known(elements):
                    value.constant = program.examples[register]
            sizes.derived[value] = register
        if kind != KernelKind.BODY and any(value.elements is None for value in outputs):
            return None  # Its kernel costs a run less than dispatch would cost a new plan.
        return [self._by_register.setdefault(sizes.derived[value], value) for value in outputs]

    def _decompose(self, instruction: Instruction) -> list[Value] | None:
        """Inline a composite's body and return its results, unless it needs numbers to run."""
        operands = [value for _, value in instruction.operands() if value.constant is None]
        if instruction.op.unrolls:
            return None
        builder, mark = GraphBuilder(), len(self._instructions)
        builder.location = instruction.location
        # Recording may give its inputs symbols that no run binds.
        copies = {
            value: Value(value.name, Spec(value.shape, value.spec.dtype)) for value in operands
        }
        with contextlib.suppress(Exception):
            with using_mode(builder):
                result = instruction.op.body(
                    *instruction.bind(lambda v: Variable(copies.get(v, v)))
                )
                tensors = result if instruction.returns_list else [result]
                pairs = zip(tensors, instruction.outputs, strict=True)
                results = [builder.value_of(ops.cast(x, like.spec.dtype)) for x, like in pairs]
            body = builder.instructions
            is_closed = set(free_values(body, results)) <= set(copies.values())
            if is_closed and not any(each.mutates() for each in body):
                self._copies.update(zip(copies.values(), copies, strict=True))
                if all(map(self.add, body)):
                    return list(map(self._copy_of, results))
        del self._instructions[mark:]
        return None


def _is_constant(instruction: Instruction) -> bool:
    is_fixed = is_known(*instruction.arguments)
    return is_fixed and all(value.constant is not None for _, value in instruction.operands())
