"""Turns a graph into nodes that are Paddle's ops, whichever format they are then written in."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from sampan.core import DType, Tensor
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.shape_inference import Spec, product
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DTypeLike, as_dtype
from sampan.core.symbolic import is_known
from sampan.inference.convert.nodes import Block, Exported, Node, VarInfo
from sampan.inference.convert.ops import declare_ops
from sampan.inference.convert.schema import PIR_OPS
from sampan.static.ir.builder import FreezingBuilder, GraphBuilder, current_builder
from sampan.static.ir.graph import DynamicInt, Instruction, Value
from sampan.static.ir.variable import Variable

_Function = TypeVar("_Function", bound=Callable[..., Any])

# A larger constant is stored with the weights, where it takes a tenth of the space.
_MAX_INLINE_SIZE = 1024
_LISTS = {"float32": "fp32", "int32": "int32", "int64": "int64", "bool": "bool"}

UNUSED = Value("unused", Spec([], DType.BOOL))
"""Stands for what Paddle has no need of, such as a random key."""


EXPORTS: dict[str, Callable[..., Any]] = {}


def export_op(name: str, function: Callable[..., Any]) -> None:
    """Say how to save Sampan's op ``name``.

    ``function`` takes the op's arguments, and returns its results from `emit` or from other ops.
    It raises `UnsupportedExportError` for a call that Paddle's ops cannot express.
    """
    if name in EXPORTS:
        raise ValueError(f"The op {name} has two exports.")
    EXPORTS[name] = function


def exports(*names: str) -> Callable[[_Function], _Function]:
    """Like `export_op`, as a decorator."""

    def decorate(function: _Function) -> _Function:
        for name in names:
            export_op(name, function)
        return function

    return decorate


class UnsupportedExportError(Exception):
    """No ops of Paddle's do what this call does."""


def pinned(attribute: Any) -> Any:
    """Return an attribute with numbers, which each run checks, for what declared sizes decide."""
    if type(attribute) in (list, tuple):
        return type(attribute)(map(pinned, attribute))
    if not isinstance(attribute, DynamicInt):
        return attribute
    if not is_known(attribute.size):
        raise UnsupportedExportError
    return operator.index(attribute)


class Exporter(FreezingBuilder):
    """A mode that exports each op as it is called."""

    def __init__(self, inputs: dict[Value, VarInfo], state: dict[Value, VarInfo]) -> None:
        super().__init__(inlines_sizes=False)
        declare_ops()
        self.result = Exported(inputs, dict(state), {}, Block(), [])
        self.aliases: dict[Value, Value] = {}
        self.stored_ops: set[str] = set()
        # By an array and a level of its elements' LoD, the array of their offsets.
        self.lod_arrays: dict[tuple[Value, int], Value] = {}
        self._blocks = [self.result.block]
        self._stored: dict[Value, Value] = {}
        self._fresh: set[Value] = set()

    @contextlib.contextmanager
    def block(self) -> Iterator[Block]:
        """Collect the nodes that are added inside."""
        self._blocks.append(Block())
        try:
            yield self._blocks[-1]
        finally:
            self._blocks.pop()

    def add(self, node: Node) -> None:
        """Append a node to the current block."""
        self._blocks[-1].nodes.append(node)

    def lookup(self, x: Tensor | Value) -> Value:
        """Return the Value that a tensor maps to, which may still be a constant."""
        value = x if isinstance(x, Value) else self.value_of(x)
        return self.aliases.get(value, value)

    def operand(self, given: Any) -> Any:
        """Return an argument with Values that nodes compute in place of its tensors."""
        if isinstance(given, (list, tuple)):
            return list(map(self.operand, given))
        if not isinstance(given, (Tensor, Value)):
            return given.label if isinstance(given, DType) else given
        value = self.lookup(given)
        return value if value.constant is None else self._constant(value, value.constant)

    def _constant(self, value: Value, tensor: Tensor) -> Value:
        array, label = tensor._array(), tensor.dtype.label
        made, layout = Value("constant", value.spec), {"shape": value.spec.shape, "dtype": label}
        is_exact = not tensor.dtype.is_complex and (label != "int64" or (abs(array) < 2**53).all())
        if is_exact and (array.ravel() == array.flat[:1]).all():
            number = array.flat[0].item() if array.size else 0
            self.add(
                Node("full", {**layout, "value": number, "str_value": str(number + 0)}, [made])
            )
        # Paddle 3 cannot read a list that holds NaN or an infinity.
        elif (
            is_exact
            and label in _LISTS
            and array.size <= _MAX_INLINE_SIZE
            and np.isfinite(array).all()
        ):
            values = array.ravel().tolist()
            lists = {"values": values, f"{_LISTS[label]}_values": values}
            self.add(Node("assign_value", layout | lists, [made]))
        else:
            if value not in self._stored:
                name = f"sampan_constant_{len(self._stored)}"
                self._stored[value], self.result.constants[name] = made, tensor
                self.result.state[made] = VarInfo(name, value.spec)
            return self._stored[value]
        return made

    def node(self, name: str, arguments: dict[str, Any]) -> list[Any]:
        """Add a node. The op's import infers the specs of its outputs."""
        arguments = {key: pinned(each) for key, each in arguments.items()}
        try:
            with using_mode(GraphBuilder()):
                results = PIR_OPS[name].call(arguments)
        except ValueError as error:
            raise UnsupportedExportError from error

        def fresh(x: Any) -> Any:
            if isinstance(x, Tensor):
                self._fresh.add(made := Value(name, Spec(x._shape, x.dtype)))
                return made
            return x and list(map(fresh, x))

        outputs = list(map(fresh, results))
        self.add(Node(name, {key: self.operand(each) for key, each in arguments.items()}, outputs))
        return [
            Variable(each) if isinstance(each, Value) else each and list(map(Variable, each))
            for each in outputs
        ]

    def copy(self, x: Value) -> Value:
        """Return a new Value that equals ``x``."""
        made = Value("assign", x.spec)
        self.add(Node("assign", {"x": self.operand(x)}, [made]))
        return made

    def array_op(
        self, name: str, arguments: dict[str, Any], shape: Sequence[int], dtype: DTypeLike
    ) -> Variable:
        """Add a node that reads an array, and return its result."""
        made = Value(name, Spec(shape, as_dtype(dtype)))
        self.add(Node(name, {key: self.operand(each) for key, each in arguments.items()}, [made]))
        return Variable(made)

    def has_own_shape(self, x: Tensor) -> bool:
        """Also count the model's weights."""
        value = self.lookup(x)
        return value.constant is not None or value in self.result.state

    def _fold(self, instruction: Instruction) -> list[Tensor] | None:
        known = {value: self.lookup(value).constant for value in instruction.reads()}
        sizes = [product(value.spec.shape) for value in instruction.outputs]
        is_small = all(0 <= size <= _MAX_INLINE_SIZE for size in sizes)
        if (
            instruction.op.is_stateful
            or instruction.mutates()
            or any(x is None for x in known.values())
            or not is_small
        ):
            return None
        with using_mode(None):
            made = instruction.op(*instruction.bind(known.__getitem__))  # type: ignore[arg-type]
        return list(map(self.constant, made if instruction.returns_list else [made]))

    def _export(self, instruction: Instruction) -> Any:
        op = instruction.op
        arguments = op.map_inputs(lambda v, _: v and Variable(v), instruction.arguments)
        if Trait.IDENTITY in op.traits:
            return arguments[0]
        with contextlib.suppress(UnsupportedExportError):
            if op.name in EXPORTS:
                return EXPORTS[op.name](*arguments)
        if op.is_composite and op.name not in EXPORTS and not _is_opaque(instruction):
            results = op.body(*arguments)
            edited = [x for x, each in op.tensors_in(arguments) if each.is_mutated]
            return edited or results
        from sampan.inference.convert.stored import calls  # It imports every op that it stores.

        if not calls.is_storable(op):
            raise ValueError(f"This call of {op.name} cannot be saved.\n  {instruction.location}")
        self.stored_ops.add(op.name)
        operands, text = calls.describe(instruction)
        outputs = [Value(op.name, value.spec) for value in instruction.outputs]
        self.add(Node("sampan_op", {"inputs": self.operand(operands), "call": text}, [outputs]))
        return outputs

    def emit(self, instruction: Instruction) -> None:
        """Export an instruction, and map its outputs to the results."""
        if Trait.REPORTS in instruction.op.traits:
            return
        made = self._fold(instruction) or self._export(instruction)
        results = made if isinstance(made, (list, tuple)) else [made]
        for output, result in zip(
            instruction.outputs or instruction.mutates(), results, strict=False
        ):
            found = self.aliases[output] = self.lookup(result)
            # An export may lose sizes that the graph knows.
            if found in self._fresh and found.spec.ndim == output.spec.ndim:
                found.spec = Spec(map(max, found.spec.shape, output.spec.shape), found.spec.dtype)

    def run(self, instructions: Sequence[Instruction], outputs: Sequence[Value]) -> list[Value]:
        """Export instructions, and return the Values that ``outputs`` map to."""
        cut = _detached(instructions)
        for instruction in instructions:
            self.emit(instruction)
            for value in filter(cut.__contains__, instruction.outputs):
                if (found := self.lookup(value)).constant is None and found is not UNUSED:
                    self.aliases[value] = made = Value("detached", found.spec)
                    self.add(Node("share_data", {"x": found}, [made]))
        return list(map(self.lookup, outputs))


def _detached(instructions: Sequence[Instruction]) -> set[Value]:
    """Return the Values at which a gradient is stopped on its way to something that takes one."""
    reaching, cut = set[Value](), set[Value]()
    for each in instructions:
        inputs = [v for at, v in each.operands() if not each.op.parameters[at].is_constant]
        outputs = [value for value in each.outputs if value.spec.dtype.is_differentiable]
        if not all(value.stop_gradient for value in outputs):
            cut.update(value for value in inputs if value in reaching)
        if any(value in reaching or not value.stop_gradient for value in inputs):
            reaching.update(value for value in outputs if value.stop_gradient)
    return cut


def _is_opaque(instruction: Instruction) -> bool:
    """Return whether a composite's body needs values, as those over sequences do."""
    return any(parameter.name == "offsets" for parameter in instruction.op.parameters)


def exporter() -> Exporter:
    """Return the exporter that is running an op's export."""
    builder = current_builder()
    assert isinstance(builder, Exporter)
    return builder


def emit(name: str, **arguments: Any) -> Any:
    """Add one of Paddle's ops, and return its result, or a list if it has several."""
    results = exporter().node(name, arguments)
    return results[0] if len(results) == 1 else results


def with_control_flow(function: Callable[..., Tensor]) -> Callable[..., Value]:
    """Let an export use loops. It is recorded first, as the exporter cannot set a body aside."""

    @functools.wraps(function)
    def export(*arguments: object) -> Value:
        builder = FreezingBuilder(inlines_sizes=False)
        with using_mode(builder):
            result = builder.value_of(function(*arguments))
        return exporter().run(builder.instructions, [result])[0]

    return export
