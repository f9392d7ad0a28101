"""The mode that records a function for to_static."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from sampan.core import Parameter, Tensor, is_grad_enabled, ops, state, to_tensor
from sampan.core.dispatch.modes import override, using_mode
from sampan.core.dispatch.op import Op
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec, product
from sampan.core.dispatch.traits import Trait
from sampan.core.ops.copy import overwrite
from sampan.core.ops.shape import broadcast_like
from sampan.core.symbolic import is_known
from sampan.jit.context import is_strict, needs_tape, tracing_context
from sampan.jit.errors import ConversionError, unsupported
from sampan.jit.tracer.functionalization import Storage, ViewOp
from sampan.jit.tracer.gradients import Gradients
from sampan.jit.tracer.proxy import Proxy
from sampan.jit.tracer.py_layer import trace_py_layer
from sampan.jit.tracer.shape_env import ShapeEnv
from sampan.jit.tracer.sym_number import SIZE, SymNumber, sym_number
from sampan.static import Variable
from sampan.static.ir.builder import Capture, GraphBuilder, current_builder
from sampan.static.ir.graph import Graph, Instruction, Value, free_values
from sampan.static.passes.dce import prune
from sampan.static.runtime.runner import Runner


class Tracer(GraphBuilder):
    """Records a graph without state: what the function edits in place becomes an output."""

    def __init__(self, is_export: bool = False, inlines_sizes: bool = True) -> None:
        super().__init__(inlines_sizes)
        self.is_export, self.gradients = is_export, Gradients(self)
        self.arguments: list[Proxy] = []
        self.captured: dict[Tensor, Proxy] = {}
        self.inspected: dict[Tensor, None] = {}
        """The captured tensors whose values Python has read."""
        self.errors: list[ConversionError] = []
        self.is_busy = False
        """Whether real tensors are the tracer's own, and so need no proxy."""
        self.sizes = ShapeEnv()
        self.has_symbolic_sizes = False
        """Whether the function has got a tensor in place of a size."""
        self.inputs: dict[Value, Proxy] = {}
        self._names: set[str] = set()
        self._locals: dict[Tensor, Proxy] = {}

    @property
    def scope(self) -> Capture:
        """The function, branch or loop body that is being recorded."""
        return self._captures[-1]

    @property
    def is_in_subgraph(self) -> bool:
        """Whether a branch or a loop is being recorded."""
        return len(self._captures) > 1

    def _new_input(self, name: str, spec: Spec, stops: bool) -> Proxy:
        unique = self.new_name(name) if name in self._names else name
        self._names.add(unique)
        value = Value(unique, spec, stop_gradient=stops, blocks_gradient=stops)
        proxy = self.inputs[value] = Proxy(self, Storage(value, is_input=True))
        # It was there before any branch or loop, even if one of them is the first to use it.
        proxy._scope, proxy._storage._serial = self._captures[0], -1
        return proxy

    def add_argument(self, name: str, spec: Spec, stops: bool) -> Proxy:
        """Declare the next input. ``spec`` may have unknown sizes."""
        self.arguments.append(self._new_input(name, spec, stops))
        self.sizes.shapes.append(self.arguments[-1]._value.shape)
        return self.arguments[-1]

    def is_input(self, proxy: Proxy) -> bool:
        """Return whether ``proxy`` is an argument or a captured tensor, and not a view of one."""
        return self.inputs.get(proxy._storage.first) is proxy

    def has_own_shape(self, x: Tensor) -> bool:
        """Also count a captured tensor, which is an input of the graph."""
        source = self.inputs.get(self.value_of(x))
        is_captured = source is not None and all(source is not each for each in self.arguments)
        return is_captured or super().has_own_shape(x)

    def has_read(self, value: Value) -> bool:
        """Return whether any instruction so far reads the elements of ``value``."""
        readers = (each for each in self.recorded() if value in each.reads())
        return any(Trait.SHAPE_ONLY not in each.op.traits for each in readers)

    def recorded(self) -> Iterator[Instruction]:
        """Yield the instructions so far, also those around the current branch or loop."""
        return (instruction for capture in self._captures for instruction in capture.instructions)

    def proxy_of(self, tensor: Tensor) -> Proxy:
        """Return the proxy for any tensor, capturing a real one by reference."""
        if isinstance(tensor, Proxy):
            tensor._require_live()
            return tensor
        if isinstance(tensor, Variable):
            return self.variable(tensor._value)
        if tensor in self._locals:
            return self._locals[tensor]
        if tensor not in self.captured:
            with using_mode(None):
                spec, stops = Spec(tensor._shape, tensor.dtype), tensor.stop_gradient
            self.captured[tensor] = self._new_input(
                tensor._name or self.new_name("captured"), spec, stops
            )
        return self.captured[tensor]

    def adopt(self, tensor: Tensor, source: Tensor) -> None:
        """Let a tensor that the function has just made be ``source``, and not lasting state."""
        self._locals[tensor] = self.proxy_of(source.detach())

    def variable(self, value: Value) -> Proxy:
        """Return a proxy with memory of its own."""
        return Proxy(self, Storage(value))

    def size(self, x: Tensor) -> Any:
        """Return a 0-D tensor as the int that eager code gets for a size."""
        self.has_symbolic_sizes = True
        return sym_number(x, SIZE)

    def value_of(self, tensor: Tensor) -> Value:
        """Return the Value that a tensor holds at this point of the function."""
        is_plain = isinstance(tensor, Variable) and not isinstance(tensor, Proxy)
        return (tensor if is_plain else self.proxy_of(tensor))._value  # type: ignore[attr-defined,no-any-return]

    def constant(self, tensor: Tensor) -> Variable:
        """Also accept what `to_tensor` returns while tracing."""
        return tensor if isinstance(tensor, Variable) else super().constant(tensor)

    def point(self, variable: Variable, value: Value) -> None:
        """Point a proxy's memory, so that its views follow."""
        super().point(variable._storage if isinstance(variable, Proxy) else variable, value)

    def assign(self, variable: Variable, tensor: Tensor) -> None:
        """Also give a proxy the new shape and dtype, which an op's blank output lacks."""
        super().assign(variable, tensor)
        if isinstance(variable, Proxy) and not variable._view_ops:
            variable._bind(variable._storage)

    def evaluate(self, tensor: Tensor, may_guard: bool = False) -> Tensor | None:
        """Return the values of ``tensor`` if they are the same in every run, or else None.

        With ``may_guard`` they may depend on captured tensors that take no gradient. The trace then
        holds only while those keep their values.
        """
        return self._evaluate(tensor, may_guard, self.inlines_sizes)

    def evaluate_or_pin(self, tensor: Tensor) -> Tensor | None:
        """Also return values that follow from declared sizes, which each run then checks."""
        if (known := self.evaluate(tensor, may_guard=True)) is not None or self.inlines_sizes:
            return known
        if (known := self._evaluate(tensor, may_guard=True, knows_sizes=True)) is not None:
            with using_mode(None):
                declared = known.tolist()
            self.pin(tensor, declared)
        return known

    def _evaluate(self, tensor: Tensor, may_guard: bool, knows_sizes: bool) -> Tensor | None:
        value, recorded = self.value_of(tensor), list(self.recorded())
        followed = (
            v for each in recorded for v in each.outputs if knows_sizes and v.elements is not None
        )
        with using_mode(None):
            given = {
                v: to_tensor(v.elements.tolist(), v.spec.dtype)
                for v in followed
                if is_known(*v.elements.flat)
            }
        needed = prune(recorded, [value], given)
        captured = {proxy._storage.first: real for real, proxy in self.captured.items()}
        free = [each for each in free_values(needed, [value]) if each not in given]
        if any(instruction.op.is_stateful for instruction in needed) or not all(
            may_guard and each in captured and each.stop_gradient for each in free
        ):
            return None
        self.inspected.update(dict.fromkeys(captured[each] for each in free))
        given.update((each, captured[each]) for each in free)
        with using_mode(None):
            return Runner(Graph(list(given), needed, [value]))(list(given.values()))[0]

    def __call__(self, op: Op[Any], arguments: Sequence[Any]) -> Any:
        """Record a call, and keep track of what it edits or makes a view of."""
        was_busy, self.is_busy = self.is_busy, True
        try:
            arguments = op.adapt(arguments)
            if op is overwrite:
                return self._overwrite(*arguments)
            if any(parameter.is_mutated for parameter in op.parameters):
                return self._mutate(op, arguments)
            result = super().__call__(op, arguments)
            return self._as_view(op, arguments, result) if Trait.VIEW in op.traits else result
        finally:
            self.is_busy = was_busy

    def _as_view(self, op: Op[Any], arguments: Sequence[Any], result: Proxy) -> Proxy:
        source = self.proxy_of(arguments[0])
        rest = [Variable(self.value_of(a)) if isinstance(a, Tensor) else a for a in arguments[1:]]
        step = ViewOp(op, tuple(rest), is_grad_enabled())
        view = source._view(step, result._value)
        if step.is_strided or not any(each.is_strided for each in source._view_ops):
            return view
        # A reshape of a strided tensor is a view only if the strides allow it.
        is_dynamic = UNKNOWN in (*source._storage._shape, *source._shape)
        if view._layout()[1] is not None:
            return view
        if source._layout()[1] is None or (is_dynamic and tracing_context().has_fallback):
            result._storage.may_alias(source._storage)
        return result

    def _overwrite(self, target: Tensor, value: Tensor) -> list[Tensor]:
        overwrite.infer(target, value)
        proxy = self.proxy_of(target)
        if value._shape != target._shape or UNKNOWN in value._shape:
            value = broadcast_like(value, proxy)
        # In a loop, a value that takes no gradient yet may take one on a later iteration.
        is_free = proxy.stop_gradient and self.value_of(value).stop_gradient
        proxy._edit(value, with_history=is_free and is_grad_enabled())
        return []

    def _mutate(self, op: Op[Any], arguments: Sequence[Any]) -> Any:
        copies: list[tuple[Proxy, Variable]] = []

        def redirect(operand: Any, parameter: Any) -> Any:
            if operand is None or not parameter.is_mutated:
                return operand
            copies.append((self.proxy_of(operand), Variable(self.value_of(operand))))
            return copies[-1][1]

        result = super().__call__(op, op.map_inputs(redirect, arguments))
        for proxy, edited in copies:
            self.scope.edited.pop(edited, None)
            proxy._edit(edited, with_history=False)
        return result

    @override
    def proxy_for(self, tensor: Tensor) -> Proxy | None:
        """Have a real tensor's proxy answer for it, so that the graph sees what is done to it."""
        return None if self.is_busy or isinstance(tensor, Variable) else self.proxy_of(tensor)

    @override
    def init_tensor(self, tensor: Tensor, data: tuple[Any, ...], options: dict[str, Any]) -> bool:
        """Make a parameter at once, and any other tensor afresh in each run."""
        if self.is_busy or isinstance(tensor, Variable):
            return False
        source, is_parameter = data[0] if data else None, isinstance(tensor, Parameter)
        if is_parameter and isinstance(source, Variable):
            data = (self.proxy_of(source)._concrete("A parameter cannot be made"),)
        elif not is_parameter and isinstance(source, Tensor):
            if options or len(data) > 1:
                unsupported("Tensor is given a tensor and options. Use to_tensor.")
            tensor._describe(source._shape, source._dtype_code)
            self.adopt(tensor, source)
            return True
        with using_mode(None):
            Tensor.__init__(tensor, *data, **options)
            values, stops = tensor.detach(), tensor.stop_gradient
        if not is_parameter:
            self.adopt(tensor, self.variable(self.constant(values)._value))
            tensor.stop_gradient = stops
        return True

    @override
    def generate_name(self, key: str) -> str:
        """Use up no name that the eager call will want if this trace is given up."""
        return key if is_strict() else super().generate_name(key)

    @override
    def read_host_scalar(self, scalar: state.HostScalar) -> NoReturn:
        """Give up: only optimizers read one."""
        self.updating()

    @override
    def to_tensor(
        self, data: Any, dtype: Any = None, place: Any = None, stop_gradient: bool = True
    ) -> Tensor:
        """Return a constant that is made afresh in each call, or a copy of traced tensors."""
        if self.is_busy or not _holds_tensor(data):
            with using_mode(None):
                made = to_tensor(data, dtype, place, stop_gradient)
            if self.is_busy:
                return made
            result: Tensor = self.variable(self.constant(made)._value)
        elif isinstance(data, Tensor):
            result = ops.cast(data.detach(), dtype or data.dtype)
        else:
            items = [self.to_tensor(item, dtype) for item in data]
            common = max((item.dtype for item in items), key=lambda d: (d.kind, d.itemsize))
            result = ops.stack([item.astype(common) for item in items])
        result.stop_gradient = stop_gradient
        return result

    @override
    def memory_of(self, x: Tensor) -> Tensor:
        """Return ``x`` as a vector, if that is all the memory that it lies in."""
        proxy = self.proxy_of(x)
        is_part = any(step.is_strided for step in proxy._view_ops)
        if is_part or (proxy._storage.is_input and is_strict()):
            unsupported("as_strided reads the memory around a tensor that may be a view. Clone it.")
        return ops.flatten(proxy)

    @override
    def new_state(self, name: str, make: Callable[[], Tensor]) -> Tensor:
        """Make the state at once."""
        _require_non_strict()
        with using_mode(None):
            return state.new_state(name, make)

    @override
    def new_parameter(self, name: str, make: Callable[[], Tensor], **settings: Any) -> Parameter:
        """Make the parameter at once."""
        _require_non_strict()
        with using_mode(None):
            return state.new_parameter(name, make, **settings)

    @override
    def initialize(self, tensor: Tensor, make: Callable[[], Tensor]) -> None:
        """Initialize real state at once, and a temporary in each run."""
        _require_non_strict()
        with using_mode(self if isinstance(tensor, Variable) else None):
            overwrite(tensor, make())

    @override
    def apply_py_layer(self, cls: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Record ``forward``, with ``backward`` as its gradient."""
        return trace_py_layer(self, cls, args, kwargs)

    @override
    def compute_gradients(
        self, outputs: list[Tensor], inputs: list[Tensor], grads: Any, stops: list[Tensor], _: bool
    ) -> list[Tensor | None]:
        """Record the backward pass of ``grad``."""
        return self.gradients.compute(outputs, inputs, grads, stops)

    @override
    def updating(self, *_: Any) -> NoReturn:
        """Give up: an optimizer needs stored gradients."""
        needs_tape("an optimizer is used inside the function.")


def _require_non_strict() -> None:
    if is_strict():
        unsupported("the function makes or initializes a parameter or a buffer.")


def constant_item(x: Any) -> Any:
    """Return the one element of a traced tensor if every run has the same, and otherwise ``x``."""
    tracer = current_builder()
    if not (isinstance(x, Tensor) and isinstance(tracer, Tracer)) or product(x._shape) != 1:
        return x
    if is_strict() and not isinstance(x, SymNumber):
        return x.item()
    known = tracer.evaluate(x.exact if isinstance(x, SymNumber) else x)
    with using_mode(None):
        return x if known is None else known.item()


def _holds_tensor(data: Any) -> bool:
    if isinstance(data, (list, tuple)):
        return any(map(_holds_tensor, data))
    return isinstance(data, Tensor)
