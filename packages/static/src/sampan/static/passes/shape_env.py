"""The shape environment: a stage's symbolic sizes, and how a run finds their numbers.

Every size also has an example, from the first run. That may steer a choice which is right at any
size. A rewrite that needs more than the symbols prove must `assume` it, which adds a guard.
"""

from __future__ import annotations

import enum
import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from sampan.core import Tensor
from sampan.core.dispatch.op import Inference, Op
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.core.dtypes import DType
from sampan.core.symbolic import Dim, Expr, certainly, is_known, is_symbol, symbol
from sampan.kernels import _native
from sampan.static.ir.constants import constant, zeros
from sampan.static.ir.graph import SCALAR_TYPES, Instruction, Location, Value
from sampan.static.ir.symbolic import infer_call
from sampan.static.passes.shape_guards import Check, infer_shapes, map_sizes, sizes_in
from sampan.static.passes.size_program import Register, SizeProgram


class KernelKind(enum.IntEnum):
    """What computes a call."""

    BODY = 0
    KERNEL = 1
    VIEW = 2
    ELEMENTWISE = 3
    """A kernel that can also be a link of `elementwise_chain`."""


# No value of one of these types equals a value of another.
_DISTINCT = frozenset({int, str, type(None), Expr})


def as_key(items: Sequence[Any]) -> Hashable:
    """Return what is equal for arguments that are the same: 0.0 is not -0.0, nor is 1 True.

    A Value counts as its dtype and shape.
    """
    keys: list[Hashable] = []
    for item in items:
        if (kind := type(item)) in _DISTINCT:
            keys.append(item)
        elif isinstance(item, Value):
            keys.append((item.spec.dtype, item.shape))
        elif isinstance(item, (tuple, list)):
            keys.append(as_key(item))
        else:
            keys.append((kind.__name__, repr(item)))
    return tuple(keys)


def _inferred_shapes(
    op: Op[Any], arguments: Sequence[Any], sizes: Sequence[Expr], *numbers: int
) -> list[list[int]]:
    return infer_shapes(op, map_sizes(dict(zip(sizes, numbers, strict=True)).get, arguments))


class ShapeEnv:
    """The symbols of one stage, and the program that computes from them."""

    def __init__(self) -> None:
        self.may_assume = True
        self.program = SizeProgram()
        self.assumptions: dict[Register, None] = {}
        self.checks: list[Check] = []
        self.derived: dict[Value, Register] = {}
        """The tensors that follow from sizes and constants alone."""
        self.zero_values: dict[tuple[Sequence[Dim], DType], Value] = {}
        self._registers: dict[Expr, Register] = {}
        self._outputs: dict[Hashable, list[Spec]] = {}
        self._choices: dict[Hashable, tuple[Inference, int]] = {}
        self._fakes: dict[tuple[Sequence[Dim], DType], Tensor] = {}

    def adopt(self, declared: Any, register: Register) -> Expr:
        """Do `symbol`, but return ``declared`` itself if it is a size's symbol that is free."""
        if not (is_symbol(declared) and certainly(declared >= 0)) or declared in self._registers:
            return self.symbol(register)
        size: Expr = declared
        self._registers[size] = register
        return size

    def symbol(self, register: Register, signed: bool = False) -> Expr:
        """Return a new symbol for the integer in ``register``."""
        self._registers[size := symbol(signed)] = register
        return size

    def register(self, item: Any) -> Register:
        """Return where the program has an argument. A symbol of unknown origin is a KeyError."""
        program = self.program
        if isinstance(item, Expr):
            if (found := self._registers.get(item)) is None:
                terms = [self._term(*term) for term in item.terms.items()]
                add = functools.partial(program.apply, operator.add)
                found = self._registers[item] = functools.reduce(add, terms)
            return found
        if isinstance(item, Value):
            return self.derived[item] if item.constant is None else program.constant(item.constant)
        if isinstance(item, (tuple, list)):
            return program.pack(map(self.register, item))
        return program.constant(item)

    def _term(self, factors: Sequence[Any], coefficient: int) -> Register:
        registers = [] if coefficient == 1 and factors else [self.program.constant(coefficient)]
        for factor in factors:
            if (size := Expr({(factor,): 1})) not in self._registers and factor.function:
                self._registers[size] = self.apply(factor.function, *factor.arguments)
            registers.append(self._registers[size])
        return functools.reduce(functools.partial(self.program.apply, operator.mul), registers)

    def apply(self, function: Callable[..., Any], *arguments: Any) -> Register:
        """Return where the program has the result of a pure function."""
        return self.program.apply(function, *map(self.register, arguments))

    def example(self, size: Dim) -> int:
        """Return a size in the first run."""
        return self.program.examples[self.register(size)] if isinstance(size, Expr) else size

    def example_shape(self, value: Value) -> tuple[int, ...]:
        """Return a shape in the first run."""
        return self.fake_tensor(value)._shape

    def assume(self, predicate: Callable[..., bool], *arguments: Any) -> bool:
        """Return whether a predicate holds of the examples. If so, the plans will rely on it."""
        if is_known(*arguments):
            return predicate(*arguments)
        if not self.may_assume:
            return False
        register = self.apply(predicate, *arguments)
        if holds := bool(self.program.examples[register]):
            self.assumptions[register] = None
        return holds

    def same_shape(self, first: Sequence[Dim], second: Sequence[Dim]) -> bool:
        """Return whether two shapes are equal, by their symbols or else by assumption."""
        if first == second or len(first) != len(second):
            return first == second
        pairs = [(a, b) for a, b in zip(first, second, strict=True) if a != b]
        # A fixed 1 is there to be broadcast, so a size that equals it does so by chance.
        if any(1 in pair or self.example(pair[0]) != self.example(pair[1]) for pair in pairs):
            return False
        return all(self.assume(operator.eq, *pair) for pair in pairs)

    def zeros(self, shape: tuple[Dim, ...], dtype: DType) -> Value:
        """Return zeros that take no memory, at whatever sizes a run has."""
        if is_known(shape):
            return constant(zeros(shape, dtype))
        if (shape, dtype) not in self.zero_values:
            value = self.zero_values[shape, dtype] = Value("zeros", Spec(shape, dtype))
            self.derived[value] = self.apply(zeros, shape, dtype)
        return self.zero_values[shape, dtype]

    def fake_tensor(self, value: Value) -> Tensor:
        """Return a tensor with the dtype and the example shape of ``value``."""
        key = shape, dtype = value.shape, value.spec.dtype
        if (fake := self._fakes.get(key)) is None:
            fake = self._fakes[key] = zeros(tuple(map(self.example, shape)), dtype)
        return fake

    def fake_arguments(self, op: Op[Any], arguments: Sequence[Any]) -> list[Any]:
        """Return ``arguments`` as in the first run, with a `fake_tensor` for each Value."""
        fakes = op.map_inputs(lambda value, _: value and self.fake_tensor(value), arguments)
        for at in op.attribute_positions:
            if type(fakes[at]) not in SCALAR_TYPES:
                fakes[at] = map_sizes(self.example, fakes[at])
        return fakes

    def choose(self, op: Op[Any], arguments: Sequence[Any]) -> tuple[Inference, int]:
        """Validate a call on the examples, and return its inference and its KernelKind."""
        if (choice := self._choices.get(key := (op, as_key(arguments)))) is None:
            choice = self._choices[key] = _native.choose(op, self.fake_arguments(op, arguments))
        return choice

    def is_native(self, instruction: Instruction, kind: KernelKind = KernelKind.KERNEL) -> bool:
        """Return whether a kernel of this kind takes the instruction."""
        op, arguments = instruction.op, instruction.arguments
        return _native.kernel_kind(op.name) == kind and self.choose(op, arguments)[1] == kind

    def infer(
        self, op: Op[Any], arguments: Sequence[Any], example: Inference, known: Sequence[Value] = ()
    ) -> list[Spec]:
        """Return the symbolic outputs of a call, which later runs will validate.

        ``example`` is its inference on the examples, and has no size that depends on data.
        ``known`` has the outputs that a graph has inferred from the same sizes, if it has.
        """
        if (outputs := self._outputs.get(key := (op, as_key(arguments)))) is None:
            outputs = self._outputs[key] = self._infer(op, arguments, example, known)
        return outputs

    def _infer(
        self, op: Op[Any], arguments: Sequence[Any], example: Inference, known: Sequence[Value]
    ) -> list[Spec]:
        promoted = iter(example.promoted)

        def describe(value: Value | None, _: object) -> Spec | None:
            dtype = next(promoted, None)
            return None if value is None else Spec(value.shape, dtype or value.spec.dtype)

        specs = op.map_inputs(describe, arguments)
        sizes = sizes_in(specs)
        if not sizes:
            return list(example.outputs)
        examples = [spec.shape for spec in example.outputs]
        shapes = self._told(lambda: [list(value.shape) for value in known], examples)
        shapes = shapes or self._told(lambda: infer_shapes(op, specs), examples)
        if shapes is None:
            infer = functools.partial(_inferred_shapes, op, specs, sizes)
            shapes = self.symbols_for(self.apply(infer, *sizes))
        self.checks.append(Check(op, specs, shapes))
        return [
            Spec(shape, spec.dtype) for shape, spec in zip(shapes, example.outputs, strict=True)
        ]

    def symbolic_shapes(
        self, op: Op[Any], arguments: Sequence[Any], examples: list[list[int]]
    ) -> list[list[Dim]] | None:
        """Return the shapes of a call's outputs, if inference on symbols can tell them."""
        return self._told(lambda: [s.shape for s in infer_call(op, arguments).outputs], examples)

    def _told(
        self, infer: Callable[[], list[Any]], examples: list[list[int]]
    ) -> list[list[Dim]] | None:
        try:
            shapes = infer()
            is_told = not any(UNKNOWN in shape for shape in shapes)
            return shapes if is_told and map_sizes(self.example, shapes) == examples else None
        except Exception:
            return None  # The call is valid on numbers.

    def symbols_for(self, shapes: Register) -> list[list[Dim]]:
        """Return a new symbol for each size in a list of shapes that the program computes."""
        program = self.program

        def items(register: Register) -> list[Register]:
            positions = map(program.constant, range(len(program.examples[register])))
            return [program.apply(operator.getitem, register, at) for at in positions]

        return [list(map(self.symbol, items(shape))) for shape in items(shapes)]

    def call(self, op: Op[Any], arguments: Sequence[Any], location: Location) -> Instruction:
        """Return a new instruction for an op with one output."""
        known = self._outputs.get((op, as_key(arguments)))
        (spec,) = known or self.infer(op, arguments, self.choose(op, arguments)[0])
        return Instruction(op, arguments, [Value(op.name, spec)], False, location)
