"""The mode that turns each op call into ONNX's nodes, and the table of how."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from sampan.core import DType, Tensor, to_tensor
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.core.dispatch.traits import Trait
from sampan.core.symbolic import UndecidedError, is_known
from sampan.inference.onnx.nodes import Block, Node
from sampan.inference.onnx.schema import OpsetTooOldError
from sampan.static.ir.builder import FreezingBuilder, current_builder
from sampan.static.ir.constants import constant, zeros
from sampan.static.ir.graph import DynamicInt, Graph, Instruction, Value, map_dynamic
from sampan.static.ir.variable import Variable

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Folding may give a constant of this size, or else none larger than those that it replaces.
_MAX_FOLDED = 1024
# Protocol buffers nest 100 deep, and each body takes three levels.
_MAX_DEPTH = 30

EXPORTS: dict[str, Callable[..., Any]] = {}
_UNFOLDED: set[str] = set()


class UnsupportedError(Exception):
    """ONNX's ops cannot express this call. The argument completes the op's name."""


def export_op(name: str, function: Callable[..., Any], folds: bool = True) -> None:
    """Say how to export Sampan's op ``name``, and whether a call on constants is just computed.

    ``function`` takes the op's arguments, and returns its results from `emit` or from other ops.
    They are then cast to the op's dtypes, and auxiliary ones may be left out. It may raise
    `UnsupportedError`, or for a composite return `NotImplemented` to have the body exported.
    """
    if name in EXPORTS:
        raise ValueError(f"The op {name} has two exports.")
    EXPORTS[name] = function
    if not folds:
        _UNFOLDED.add(name)


def exports(*names: str, folds: bool = True) -> Callable[[_Function], _Function]:
    """Like `export_op`, as a decorator."""

    def decorate(function: _Function) -> _Function:
        for name in names:
            export_op(name, function, folds)
        return function

    return decorate


class Exporter(FreezingBuilder):
    """Maps each Value of a graph to a constant, an input, or the output of a node."""

    def __init__(self, opset: int) -> None:
        super().__init__()
        self.opset, self.main = opset, Block()
        self.aliases: dict[Value, Value] = {}
        self.instruction_of: dict[Value, Instruction] = {}
        self.node_of: dict[Value, Node] = {}
        self.stack: list[Instruction] = []
        """The calls that are being exported, from the graph's own to the innermost."""
        self._scopes: list[tuple[Block, dict[Hashable, Node]]] = [(self.main, {})]
        self._constants: dict[Hashable, Value] = {}

    def lookup(self, x: Tensor | Value) -> Value:
        """Return the Value that a tensor maps to. Equal constants map to one."""
        value = x if isinstance(x, Value) else self.value_of(x)
        value = self.aliases.get(value, value)
        if (tensor := value.constant) is None:
            return value
        key: Hashable = id(tensor)
        if tensor.size <= _MAX_FOLDED:
            key = tensor.dtype, tensor._shape, _array(tensor).tobytes()
        return self._constants.setdefault(key, value)

    def add(self, node: Node, key: Hashable = None) -> Node:
        """Append a node and return it, unless one with the same ``key`` is in scope."""
        for _, seen in self._scopes if key is not None else ():
            if key in seen:
                return seen[key]
        block, seen = self._scopes[-1]
        block.nodes.append(node)
        seen[key] = node
        self.node_of.update(dict.fromkeys(node.outputs, node))
        return node

    def copies(self, values: Sequence[Tensor | Value], specs: Sequence[Spec]) -> list[Value]:
        """Return new Values that equal these, as the outputs of a graph must be its own."""
        made = [Value("output", spec) for spec in specs]
        for value, copy in zip(values, made, strict=True):
            self.add(Node("Identity", [self.lookup(value)], [copy]))
        return made

    @contextlib.contextmanager
    def block(self, *inputs: Spec) -> Iterator[Block]:
        """Collect the nodes that are added inside, as the body of a branch or a loop."""
        if len(self._scopes) > _MAX_DEPTH:
            raise UnsupportedError(f"nested over {_MAX_DEPTH} deep")
        self._scopes.append((Block([Value("argument", spec) for spec in inputs]), {}))
        outer, self.stack = self.stack, []
        try:
            yield self._scopes[-1][0]
        finally:
            self._scopes.pop()
            self.stack = outer

    def call(self, graph: Graph, inputs: Sequence[Tensor | Value]) -> list[Value]:
        """Export a subgraph into the current block, and return what its outputs map to."""
        # A subgraph shares the Values that it captures with the code around it.
        outer = {value: self.lookup(value) for value in graph.inputs}
        self.aliases.update(list(zip(graph.inputs, map(self.lookup, inputs), strict=True)))
        for instruction in graph.instructions:
            self.emit(instruction)
        results = list(map(self.lookup, graph.outputs))
        self.aliases.update(outer)
        return results

    def emit(self, instruction: Instruction) -> None:
        """Export an instruction, and map what it writes to the results."""
        written = list(instruction.outputs or instruction.mutates())
        self.instruction_of.update(dict.fromkeys(instruction.outputs, instruction))
        self.stack.append(instruction)
        reason = "with its auxiliary results"
        try:
            made = self._fold(instruction) or self._export(instruction)
            results = made if isinstance(made, (list, tuple)) else [made]
            found = [
                self.lookup(x if x.dtype is value.spec.dtype else x.astype(value.spec.dtype))
                for value, x in zip(written, results, strict=False)
            ]
        except UnsupportedError as error:
            found, reason = [], str(error)
        except UndecidedError:
            found, reason = [], "with a size or a setting that only a run can tell"
        if missing := written[len(found) :]:
            found += self._refuse(instruction, missing, reason)
        self.stack.pop()
        self.aliases.update(zip(written, found, strict=True))

    def _refuse(self, instruction: Instruction, missing: list[Value], reason: str) -> list[Value]:
        """Hold an op's place. The export goes on, to list every such op that the outputs need."""
        name, outermost = instruction.op.name, self.stack[0].op.name
        parts = [outermost, f"(through {name})" * (name != outermost), reason]
        outputs = [Value(name, value.spec) for value in missing]
        inputs: list[Value | None] = list(map(self.lookup, instruction.reads()))
        self.add(Node(name, inputs, outputs, refusal=" ".join(filter(None, parts))))
        return outputs

    def _fold(self, instruction: Instruction) -> list[Tensor] | None:
        op, outputs = instruction.op, instruction.outputs
        integers = [value.integers() for value in outputs]
        if all(each is not None and is_known(*each.flat) for each in integers) and outputs:
            pairs = zip(integers, outputs, strict=True)
            return [literal(each.tolist(), value.spec.dtype, each.shape) for each, value in pairs]
        if (
            op.is_stateful
            or op.name in _UNFOLDED
            or instruction.mutates()
            or instruction.subgraphs()
        ):
            return None
        given = {value: self.lookup(value).constant for value in instruction.reads()}
        limit = max(sum(x.size for x in given.values() if x is not None), _MAX_FOLDED)
        like = getattr(instruction.args, "like", None)
        if like and instruction.reads().count(like) == 1 and UNKNOWN not in like.spec.shape:
            given[like] = zeros(tuple(like.spec.shape), like.spec.dtype)
        if op.name not in EXPORTS:
            limit = limit if op.is_composite else 2**62
        is_large = sum(abs(math.prod(value.spec.shape)) for value in outputs) > limit
        if is_large or any(x is None for x in given.values()):
            return None
        try:
            with using_mode(None):
                made = op(*instruction.bind(given.__getitem__))  # type: ignore[arg-type]
        except (ValueError, IndexError, ArithmeticError):
            return None  # It may lie in a branch that never runs.
        results = made if instruction.returns_list else [made]
        return results if sum(x.size for x in results) <= limit else None

    def _export(self, instruction: Instruction) -> Any:
        op = instruction.op
        for value in (*instruction.reads(), *instruction.outputs):
            if (dtype := value.spec.dtype).is_complex or dtype.is_float8:
                raise UnsupportedError(f"on {dtype.label}")

        def operand(value: Value | None, parameter: Any) -> Variable | None:
            if value is None:
                return None
            found = self.lookup(value)
            return Variable(value if found.constant is None or parameter.is_mutated else found)

        def integer(dynamic: DynamicInt) -> Any:
            tensor = self.lookup(dynamic.value).constant
            return dynamic if tensor is None else _array(tensor).item()

        arguments = op.map_inputs(operand, map_dynamic(integer, tuple(instruction.arguments)))
        if Trait.IDENTITY in op.traits:
            return arguments[0]
        if Trait.REPORTS in op.traits:
            return [x for x, each in op.tensors_in(arguments) if each.is_mutated]
        if op.name in EXPORTS and (made := EXPORTS[op.name](*arguments)) is not NotImplemented:
            return made
        if not op.is_composite:
            raise UnsupportedError
        try:
            results = op.body(*arguments)
        except (TypeError, ValueError) as error:
            raise UnsupportedError("with sizes or values that only a run can tell") from error
        return [x for x, each in op.tensors_in(arguments) if each.is_mutated] or results


def _array(tensor: Tensor) -> Any:
    with using_mode(None):
        return tensor.cpu()._array()


def exporter() -> Exporter:
    """Return the exporter that is running an op's export."""
    builder = current_builder()
    assert isinstance(builder, Exporter)
    return builder


def result_spec(position: int = 0) -> Spec:
    """Return the symbolic shape and the dtype of a result of the op that is being exported."""
    value = exporter().stack[-1].outputs[position]
    return Spec(value.shape, value.spec.dtype)


def require_opset(opset: int) -> None:
    """Have the export start again in a later opset, unless it is in this one or a later."""
    if exporter().opset < opset:
        raise OpsetTooOldError(exporter().stack[0].op.name)


def literal(values: Any, dtype: DType = DType.INT64, shape: Sequence[int] | None = None) -> Tensor:
    """Return a constant."""
    with using_mode(None):
        array = np.array(values, dtype.numpy)
        return Variable(
            constant(to_tensor(array if shape is None else array.reshape(shape), dtype))
        )


def known(x: Tensor) -> Any:
    """Return the elements of a constant as an array, or None for any other tensor."""
    tensor = exporter().lookup(x).constant
    return None if tensor is None else _array(tensor)


def with_control_flow(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let an export use loops. It is recorded first, as the exporter cannot set a body aside."""

    @functools.wraps(function)
    def export(*arguments: object) -> list[Variable]:
        builder = FreezingBuilder()
        with using_mode(builder):
            made = function(*arguments)
        results = list(map(builder.value_of, made if isinstance(made, list) else [made]))
        return list(map(Variable, exporter().call(Graph([], builder.instructions, results), [])))

    return export
