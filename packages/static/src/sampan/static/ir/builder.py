"""The mode that turns op calls into instructions."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import importlib
import itertools
import operator
import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, TypeVar

from sampan.core import Tensor, get_default_dtype, is_grad_enabled, ops, to_tensor
from sampan.core.arguments import as_int, as_list
from sampan.core.dispatch.modes import Mode, override, using_mode
from sampan.core.dispatch.op import Inference, Op, Parameter
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.core.ops.copy import overwrite
from sampan.core.ops.shape import broadcast_like
from sampan.core.state import HostScalar, Prepare
from sampan.core.symbolic import is_known
from sampan.kernels import _native
from sampan.static.ir.assertions import CHECK_TOKEN, SIZE_TOKEN, check, new_token
from sampan.static.ir.graph import SCALAR_TYPES, Instruction, Location, Value
from sampan.static.ir.squeeze import RankTracker
from sampan.static.ir.symbolic import infer_call, infer_elements, signature_of
from sampan.static.ir.variable import Variable

__all__ = ["Capture", "GraphBuilder", "current_builder"]


_Function = TypeVar("_Function", bound=Callable[..., Any])

_MAX_INFERRED = 1024


@dataclasses.dataclass(eq=False, repr=False)
class Capture:
    """What was recorded inside `GraphBuilder.capture`."""

    instructions: list[Instruction] = dataclasses.field(default_factory=list)
    # Each Variable that was edited in place, with the Value that it had before.
    edited: dict[Variable, Value] = dataclasses.field(default_factory=dict)
    # What a clone for testing runs in place of the instructions, if that differs.
    for_test: list[Instruction] | None = None


class GraphBuilder(Mode):
    """A mode that collects instructions. Tensors that have values are captured by reference."""

    def __init__(self, inlines_sizes: bool = True) -> None:
        self._captures = [Capture()]
        self._outside: dict[object, Value] = {}
        self._numbers = itertools.count()
        self._prepare: Prepare | None = None
        self._inferred: dict[Hashable, Inference] = {}
        self.location: Location | None = None
        """Replaces the caller's line, so that a gradient points at its forward op."""
        self.inlines_sizes = inlines_sizes
        """Whether every run has the declared sizes, which can then be numbers in the graph.

        If not, as in an export, each run reads them, or checks those that have to be numbers.
        """
        self.ranks = RankTracker()
        self.revision = 0
        """Goes up when something that was recorded turns out to have assumed too much."""

    @classmethod
    def implements(cls, hook: _Function) -> _Function:
        """Make a function the method for the hook of its name, from a module above this one."""
        setattr(cls, hook.__name__, override(hook))
        return hook

    @classmethod
    def implemented_in(cls, module: str, *hooks: str) -> None:
        """Import ``module``, which `implements` these hooks, when one of them is first called."""

        def load(builder: GraphBuilder, hook: str, /, *args: Any, **kwargs: Any) -> Any:
            importlib.import_module(module)
            return getattr(cls, hook)(builder, *args, **kwargs)

        for hook in hooks:
            setattr(cls, hook, functools.partialmethod(load, hook))

    @property
    def instructions(self) -> list[Instruction]:
        """What has been recorded, within the innermost `capture`."""
        return self._captures[-1].instructions

    @contextlib.contextmanager
    def capture(self) -> Iterator[Capture]:
        """Set aside what is recorded inside the block, as the body of a branch or a loop needs."""
        self._captures.append(Capture())
        try:
            yield self._captures[-1]
        finally:
            self._captures.pop()

    @contextlib.contextmanager
    def hoisting(self) -> Iterator[None]:
        """Inside a `capture`, record the block before the branch or the loop that is open."""
        if len(self._captures) == 1:
            raise RuntimeError("There is no branch or loop to put these ops before.")
        innermost = self._captures.pop()
        try:
            yield
        finally:
            self._captures.append(innermost)

    @contextlib.contextmanager
    def dynamic_sizes(self) -> Iterator[None]:
        """Read even known sizes at each run, as a loop's body must if it is traced only once."""
        previous, self.inlines_sizes = self.inlines_sizes, False
        try:
            yield
        finally:
            self.inlines_sizes = previous

    def has_own_shape(self, x: Tensor) -> bool:
        """Return whether ``x`` is a constant or state, whose shape no feed can change."""
        value = self.value_of(x)
        return value.constant is not None or value.is_state

    @override
    def is_size_fixed(self, x: Tensor, axis: int) -> bool:
        """Override `sampan.core.ops.sizes.is_size_fixed`."""
        return x._shape[axis] != UNKNOWN and (self.inlines_sizes or self.has_own_shape(x))

    @override
    def pinned_size(self, op_name: str, x: Tensor, axis: int) -> int:
        """Override `sampan.core.ops.sizes.pinned_size`."""
        size = x._shape[axis]
        if size != UNKNOWN and not self.is_size_fixed(x, axis):
            what = f"{op_name}: the size along axis {axis % x.ndim} of shape {list(x._shape)}"
            self.pin(ops.shape(x)[axis], size, what)
        return size

    def pin(self, x: Tensor, declared: Any, what: str | None = None) -> None:
        """Have each run check that ``x``, which follows from sizes, has the ``declared`` values."""
        if self.inlines_sizes:
            return
        if what is None:
            file, line, _ = self.location or Location.of_caller()
            what = f"A size that line {line} of {os.path.basename(file)} needs as a number"
        error = ValueError(
            f"{what} must stay {declared}, which the model was built for. Save it for the new size."
        )
        differs = x != (to_tensor(declared, x.dtype) if isinstance(declared, list) else declared)
        check(self.size_token(), differs.any() if x.ndim else differs, error)

    def size_token(self) -> Tensor:
        """Return a token for one check of `pin`."""
        return new_token(SIZE_TOKEN)

    def operator(self, type: str) -> contextlib.AbstractContextManager[Any]:
        """Show what the block records as one of Paddle's operators, if this builder has those."""
        return contextlib.nullcontext()

    def emit(self, instruction: Instruction) -> None:
        """Add an instruction."""
        capture = self._captures[-1]
        capture.instructions.append(instruction)
        if capture.for_test is not None:
            capture.for_test.append(instruction)

    def emit_group(
        self, name: str, instructions: list[Instruction], for_test: list[Instruction] | None
    ) -> None:
        """Add instructions, with any that replace them in a clone for testing."""
        for instruction in instructions:
            self.emit(instruction)

    def new_name(self, stem: str) -> str:
        """Return an unused name for a Value."""
        return f"{stem}.tmp_{next(self._numbers)}"

    def variable(self, value: Value) -> Variable:
        """Return the handle that users get on a new Value."""
        return Variable(value)

    def outside_value(self, key: object, name: str, source: Callable[[], Tensor]) -> Value:
        """Return the one Value that stands for what ``source`` fetches at each run."""
        if key not in self._outside:
            now = source()
            spec, stops = Spec(now._shape, now.dtype), now.stop_gradient
            self._outside[key] = Value(self.new_name(name), spec, None, source, stop_gradient=stops)
        return self._outside[key]

    def value_of(self, tensor: Tensor) -> Value:
        """Return the Value that a Variable points at, or that stands for any other tensor."""
        if isinstance(tensor, Variable):
            return tensor._value
        return self.outside_value(tensor, tensor._name or "captured", lambda: tensor)

    def constant(self, tensor: Tensor) -> Variable:
        """Return a Variable for values that will never change."""
        return Variable(Value("constant", Spec(tensor._shape, tensor.dtype), constant=tensor))

    def history(self) -> list[Instruction]:
        """Return what runs before the next instruction."""
        return [each for capture in self._captures for each in capture.instructions]

    def fixed_int(self, value: Value) -> int | None:
        """Return the integer in ``value`` if constants and declared sizes give it.

        A feed or a loop could still replace it, so each run checks that it has not changed.
        """
        if (known := value.integers()) is not None and is_known(number := known.item()):
            self.pin(Variable(value), number)
            return int(number)
        wanted, needed = {value}, []
        for each in reversed(self.history()):
            if not wanted.isdisjoint(each.outputs):
                wanted.update(each.reads())
                needed.append(each)
        made = {output for each in needed for output in each.outputs}
        if any(each.op.is_stateful for each in needed) or any(
            v.persistable or not (v.constant is not None or v.source or v in made) for v in wanted
        ):
            return None
        tensors = {v: v.constant for v in wanted if v.constant is not None}
        with using_mode(None):
            tensors |= {v: v.source() for v in wanted if v.source}
            for each in reversed(needed):
                result = each.op(*each.bind(tensors.__getitem__))
                tensors.update(zip(each.outputs, as_list(result), strict=True))
            number = int(tensors[value])
        error = ValueError(f"{value.name} must stay {number}, which the program was built for.")
        check(new_token(CHECK_TOKEN), Variable(value) != number, error)
        return number

    def point(self, variable: Variable, value: Value) -> None:
        """Make ``variable`` stand for ``value`` from here on."""
        self._captures[-1].edited.setdefault(variable, variable._value)
        variable._point_at(value)

    def assign(self, variable: Variable, tensor: Tensor) -> None:
        """Give ``variable`` the elements, the shape and the history of ``tensor``."""
        if self.value_of(variable).is_state:
            overwrite(variable, tensor)
        else:
            self.point(variable, self.value_of(ops.clone(tensor)))

    @override
    def recompute(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Override `sampan.autograd.recompute`. A graph's checkpoints are its optimizer's."""
        hints = {"use_reentrant", "preserve_rng_state"}
        return function(*args, **{name: v for name, v in kwargs.items() if name not in hints})

    @override
    def read_host_scalar(self, scalar: HostScalar) -> Tensor:
        """Override `sampan.core.state.read_host_scalar`."""
        return Variable(self.outside_value(scalar, "host_scalar", scalar))

    @override
    @contextlib.contextmanager
    def preparing(self, prepare: Prepare | None) -> Iterator[None]:
        """Override `sampan.core.state.preparing`."""
        previous, self._prepare = self._prepare, prepare
        try:
            yield
        finally:
            self._prepare = previous

    def _infer(self, op: Op[Any], arguments: Sequence[Any]) -> Inference:
        """Infer a call, once for all the layers of a network that make the same one."""
        if (signature := signature_of(op, arguments)) is None:
            return infer_call(op, arguments)
        if (inference := self._inferred.get(key := (signature, get_default_dtype()))) is None:
            if len(self._inferred) >= _MAX_INFERRED:
                self._inferred.clear()
            inference = self._inferred[key] = infer_call(op, arguments)
        return inference

    def __call__(self, op: Op[Any], arguments: Sequence[Any]) -> Any:
        """Record a call, and return Variables for its results."""
        if self._prepare is not None:
            arguments = self._prepare(op, arguments)
        arguments = op.adapt(arguments)
        for at in op.attribute_positions:
            if type(arguments[at]) not in SCALAR_TYPES:
                arguments[at] = _as_attribute(op, op.parameters[at], arguments[at])
        ambiguous: Sequence[int] = ()
        if self.location is None or not self.location.gradient_of:
            arguments, ambiguous = self.ranks.admit(op, arguments)
        inference = self._infer(op, arguments)
        if op is overwrite and not self.value_of(arguments[0]).is_state:
            target, value = arguments
            self.assign(
                target, value if value._shape == target._shape else broadcast_like(value, target)
            )
            return []

        promoted = iter(inference.promoted)

        def to_value(operand: Any, parameter: Parameter) -> Value | None:
            dtype = next(promoted, None)
            if operand is None:
                return None
            if dtype is not None and dtype is not getattr(operand, "dtype", None):
                converted = op._convert(operand, dtype.code)
                operand = converted if isinstance(operand, Tensor) else self.constant(converted)
            if parameter.is_mutated and not self.value_of(operand).is_state:
                self.assign(operand, operand)  # Earlier readers keep the unedited Value.
            return self.value_of(operand)

        outputs = [Value(self.new_name(op.name), spec) for spec in inference.outputs]
        location = self.location or Location.of_caller()
        bound = op.map_inputs(to_value, arguments)
        instruction = Instruction(op, bound, outputs, inference.returns_list, location)
        _annotate(instruction)
        self.ranks.pass_on(outputs, ambiguous)
        self.emit(instruction)
        results = [self.variable(output) for output in outputs]
        return results if inference.returns_list else results[0]


class FreezingBuilder(GraphBuilder):
    """Takes tensors that have values as constants, for code that makes them itself."""

    def value_of(self, tensor: Tensor) -> Value:
        """Return the Value that a Variable points at, or a constant."""
        return (tensor if isinstance(tensor, Variable) else self.constant(tensor))._value

    def size_token(self) -> Tensor:
        """Return state: a constant would be copied before it is edited, and the copy dropped."""
        return Variable(self.outside_value(SIZE_TOKEN, SIZE_TOKEN, new_token))


def _as_attribute(op: Op[Any], parameter: Parameter, value: Any) -> Any:
    """Return an attribute with its Variables as integers, or as DynamicInts if unknown."""
    if isinstance(value, Variable):
        number = as_int(op.name, parameter.name, value)
        # Inference cannot place a size along an axis that it does not know.
        return operator.index(number) if parameter.name in ("axis", "axes") else number
    is_nested = type(value) in (tuple, list) and not SCALAR_TYPES.issuperset(map(type, value))
    if is_nested and any(isinstance(item, Variable) for item in value):
        return tuple(_as_attribute(op, parameter, item) for item in value)
    return value


def inherits_lod(output: Value, operand: Value) -> bool:
    """Return whether ``output`` may have the rows of ``operand``, and so takes its LoD."""
    return output.spec.shape[:1] in ([UNKNOWN], operand.spec.shape[:1])


def _annotate(instruction: Instruction) -> None:
    """Derive what the outputs inherit from the inputs."""
    op, outputs = instruction.op, instruction.outputs
    needs_gradient, divided = False, None
    for position, value in instruction.operands():
        needs_gradient |= not (value.stop_gradient or op.parameters[position].is_constant)
        if divided is None and value.lod:
            divided = value
    for position, output in enumerate(outputs):
        output.blocks_gradient = not is_grad_enabled() or position >= len(outputs) - op.auxiliary
        is_live = needs_gradient and output.spec.dtype.is_differentiable
        output.stop_gradient = output.blocks_gradient or not is_live
        if divided is not None and inherits_lod(output, divided):
            output.lod = divided.lod

    # A variable that was filled with a number may yet be fed, or serve as a loop's counter.
    if any(instruction.operands()):
        infer_elements(instruction)


def current_builder() -> GraphBuilder | None:
    """Return the builder that has this thread's op calls, or None if they are computed."""
    mode = _native.get_mode()
    return mode if isinstance(mode, GraphBuilder) else None
