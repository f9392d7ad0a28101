"""Turns a graph into nodes that are Paddle's ops, whichever format they are then written in."""

from __future__ import annotations

import contextlib
import dataclasses
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from sampan.core import DType, Tensor
from sampan.core.dispatch.op import using_mode
from sampan.core.dispatch.shape_inference import Spec, product
from sampan.core.dtypes import DTypeLike, as_dtype
from sampan.inference.convert.importer import Declared
from sampan.inference.convert.schema import BY_NAME
from sampan.inference.convert.stored import calls
from sampan.static.ir.assertions import TOKEN
from sampan.static.ir.builder import FreezingBuilder, GraphBuilder, current_builder
from sampan.static.ir.graph import Instruction, Value
from sampan.static.ir.variable import Variable

_Function = TypeVar("_Function", bound=Callable[..., Any])

# A larger constant is stored with the weights, where it takes a tenth of the space.
_LARGEST_INLINE = 1024
_LISTS = {"float32": "fp32", "int32": "int32", "int64": "int64", "bool": "bool"}

UNUSED = Value("unused", Spec([], DType.BOOL))
"""Stands for what Paddle has no need of, such as a random key."""


@dataclasses.dataclass(eq=False)
class Array(Value):
    """A tensor array, with the spec of its elements. Unlike a Value, it is edited in place."""


@dataclasses.dataclass
class Block:
    """Nodes in order. That of a loop has arguments."""

    nodes: list[Node] = dataclasses.field(default_factory=list)
    arguments: list[Value] = dataclasses.field(default_factory=list)
    results: list[Value] = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class Node:
    """An op that has a signature, or else "if", "while" or "create_array"."""

    name: str
    arguments: dict[str, Any]
    outputs: list[Any]
    blocks: list[Block] = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class Exported:
    """A whole program. ``constants`` are the part of its state that the graph itself held.

    No node changes state. ``writes`` has what each piece of it is assigned after the last node.
    """

    inputs: dict[Value, Declared]
    state: dict[Value, Declared]
    constants: dict[str, Tensor]
    block: Block
    output_names: list[str]
    writes: dict[Value, Value] = dataclasses.field(default_factory=dict)


SPELLINGS: dict[str, Callable[..., Any]] = {}
"""For ops by name, functions of their arguments that call `emit`, or other ops."""


def spells(*names: str) -> Callable[[_Function], _Function]:
    """Add the decorated function to `SPELLINGS`."""

    def decorate(function: _Function) -> _Function:
        SPELLINGS.update(dict.fromkeys(names, function))
        return function

    return decorate


class UnsupportedExportError(Exception):
    """No ops of Paddle's do what this call does."""


class Exporter(FreezingBuilder):
    """A mode that spells each op as it is called."""

    def __init__(self, inputs: dict[Value, Declared], state: dict[Value, Declared]) -> None:
        super().__init__()
        self.result = Exported(inputs, dict(state), {}, Block(), [])
        self.aliases: dict[Value, Value] = {}
        self.native_ops: set[str] = set()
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

    def found(self, x: Tensor | Value) -> Value:
        """Return what stands for a tensor, which may still be a constant."""
        value = x if isinstance(x, Value) else self.value_of(x)
        return self.aliases.get(value, value)

    def operand(self, given: Any) -> Any:
        """Return an argument with Values that nodes compute in place of its tensors."""
        if isinstance(given, (list, tuple)):
            return list(map(self.operand, given))
        if not isinstance(given, (Tensor, Value)):
            return given.label if isinstance(given, DType) else given
        value = self.found(given)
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
            and array.size <= _LARGEST_INLINE
            and np.isfinite(array).all()
        ):
            values = array.ravel().tolist()
            lists = {"values": values, f"{_LISTS[label]}_values": values}
            self.add(Node("assign_value", layout | lists, [made]))
        else:
            if value not in self._stored:
                name = f"sampan_constant_{len(self._stored)}"
                self._stored[value], self.result.constants[name] = made, tensor
                self.result.state[made] = Declared(name, value.spec)
            return self._stored[value]
        return made

    def node(self, name: str, arguments: dict[str, Any]) -> list[Any]:
        """Add a node. What it means when it is read back tells the specs of its outputs."""
        try:
            with using_mode(GraphBuilder()):
                results = BY_NAME[name].call(arguments)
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

    def _fold(self, instruction: Instruction) -> list[Tensor] | None:
        known = {value: self.found(value).constant for value in instruction.reads()}
        sizes = [product(value.spec.shape) for value in instruction.outputs]
        is_small = all(0 <= size <= _LARGEST_INLINE for size in sizes)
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

    def _spell(self, instruction: Instruction) -> Any:
        op = instruction.op
        arguments = op.map_inputs(lambda v, _: v and Variable(v), instruction.arguments)
        with contextlib.suppress(UnsupportedExportError):
            if op.name in SPELLINGS:
                return SPELLINGS[op.name](*arguments)
        if op.is_composite and op.name not in SPELLINGS and not _is_opaque(instruction):
            results = op.body(*arguments)
            pairs = zip(op.parameters, arguments, strict=True)
            edited = [x for each, x in pairs if each.is_mutated and x is not None]
            return edited or results
        if not calls.is_storable(op):
            raise ValueError(f"This call of {op.name} cannot be saved.\n  {instruction.location}")
        self.native_ops.add(op.name)
        operands, text = calls.describe(instruction)
        outputs = [Value(op.name, value.spec) for value in instruction.outputs]
        self.add(Node("sampan_op", {"inputs": self.operand(operands), "call": text}, [outputs]))
        return outputs

    def emit(self, instruction: Instruction) -> None:
        """Spell an instruction, and let its outputs stand for the results."""
        if instruction.op.name in ("perform", "print_tensor"):
            return
        made = self._fold(instruction) or self._spell(instruction)
        results = made if isinstance(made, (list, tuple)) else [made]
        for output, result in zip(
            instruction.outputs or instruction.mutates(), results, strict=False
        ):
            found = self.aliases[output] = self.found(result)
            # A spelling may lose sizes that the graph knows.
            if found in self._fresh and found.spec.ndim == output.spec.ndim:
                found.spec = Spec(map(max, found.spec.shape, output.spec.shape), found.spec.dtype)

    def run(self, instructions: Sequence[Instruction], outputs: Sequence[Value]) -> list[Value]:
        """Spell code, and return what stands for its outputs."""
        cut = _detached(instructions)
        for instruction in instructions:
            self.emit(instruction)
            for value in filter(cut.__contains__, instruction.outputs):
                if (found := self.found(value)).constant is None and found is not UNUSED:
                    self.aliases[value] = made = Value("detached", found.spec)
                    self.add(Node("share_data", {"x": found}, [made]))
        return list(map(self.found, outputs))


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
    """Return the exporter that is calling a spelling."""
    recorder = current_builder()
    assert isinstance(recorder, Exporter)
    return recorder


def emit(name: str, **arguments: Any) -> Any:
    """Add one of Paddle's ops, and return its result, or a list if it has several."""
    results = exporter().node(name, arguments)
    return results[0] if len(results) == 1 else results


def export(
    inputs: dict[Value, Declared],
    state: dict[Value, Declared],
    instructions: Sequence[Instruction],
    outputs: Sequence[tuple[str, Value]],
    make_exporter: Callable[..., Exporter] = Exporter,
) -> Exported:
    """Spell a graph."""
    from sampan.inference.convert.exports import sequences

    # An edited Value comes to stand for its new elements, so another stands for the stored ones.
    edited = {value for each in instructions for value in each.mutates()}
    stored = {value: Value(value.name, value.spec) for value in state if value in edited}
    own = make_exporter(inputs, {stored.get(value, value): each for value, each in state.items()})
    values = [value for _, value in outputs]
    read = {value for each in instructions for value in each.reads()}
    read.update(level for value in values for level in value.lod)
    own.aliases |= stored | {value: UNUSED for value in read if value.name.startswith(TOKEN)}
    with using_mode(own):
        for x in inputs:
            if not read.isdisjoint(x.lod):
                sequences.split_input(x)
        own.run(instructions, values)
        for name, value in outputs:
            if value.lod and all(level in own.aliases for level in value.lod):
                copy = sequences.joined_output(name, value)
            else:
                # A copy, since an output has a name of its own.
                copy = Value(name, value.spec)
                own.add(Node("assign", {"x": own.operand(value)}, [copy]))
            own.result.block.results.append(copy)
            own.result.output_names.append(name)
        own.result.writes = {target: own.copy(value) for value, target in stored.items()}
    if own.native_ops:
        warnings.warn(
            f"Paddle has no ops for {', '.join(sorted(own.native_ops))}, so only Sampan can open "
            "the saved program.",
            stacklevel=2,
        )
    return own.result
