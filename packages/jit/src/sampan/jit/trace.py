"""One trace of a function: how it is made, when it applies, and how it is run."""

from __future__ import annotations

import dataclasses
import operator
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sampan import autograd
from sampan.core import Tensor, get_rng_state, is_grad_enabled, set_grad_enabled, set_rng_state
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.core.ops.copy import overwrite
from sampan.core.ops.inplace import write_inplace
from sampan.core.pytree import Static, TreeDef, flatten, static_leaves, unflatten
from sampan.core.random import next_key
from sampan.core.state import Prepare
from sampan.jit.context import TracingContext
from sampan.jit.convert_call import convert_call
from sampan.jit.differentiable_graph import DifferentiableGraph
from sampan.jit.errors import ConversionError, unsupported
from sampan.jit.guards.check_fn import Guards, tensor_metadata
from sampan.jit.guards.snapshots import MISSING, Mutation, store
from sampan.jit.interrupts import with_cleanup
from sampan.jit.rank_specialization import RankSpecializer
from sampan.jit.soundness import require_sound
from sampan.jit.tracer.proxy import Proxy, holds_variable
from sampan.jit.tracer.shape_env import Shapes, SizeExpression
from sampan.jit.tracer.sym_number import SymNumber
from sampan.jit.tracer.tracer import Tracer
from sampan.kernels import _native
from sampan.static.ir.graph import Graph, Location, Value
from sampan.static.passes.dce import prune_deep

Argument = tuple[str, Spec, bool]
"""The name, the spec and the stop_gradient of a tensor argument."""

_MAX_CACHED_SHAPES = 4096


@dataclasses.dataclass(frozen=True)
class TraceRequest:
    """What to trace, and how."""

    function: Callable[..., Any]
    treedef: TreeDef
    arguments: Sequence[Argument]
    where: Location
    is_strict: bool = False
    """Whether to refuse all that would make a replay differ from a call in any way."""
    example: Shapes | None = None
    """The shapes that decide tests on unknown sizes. Without them, such a test is a branch."""
    is_tentative: bool = False
    """Whether a trace for known sizes is made if this one is refused."""
    specializer: RankSpecializer | None = None
    """How to call a function whose graph must serve every size, whatever `squeeze` makes of it."""
    inlines_sizes: bool = True
    """Whether a known size that comes from `shape` goes into an attribute as a number."""
    prepare: Prepare | None = None
    """The casts of the `auto_cast` around the call, which go into the graph."""


def _python_parts(treedef: TreeDef) -> Iterator[Any]:
    """Yield the leaves of a structure, and its containers' keys and types."""
    if type(treedef) is Static:
        yield treedef.value
    elif type(treedef) is not int:
        yield from (treedef[0], *(treedef[1] or ()))
        for child in treedef[2]:
            yield from _python_parts(child)


class Trace:
    """The graph of one call, with what the call did outside it: edits, and stored tensors.

    The graph's inputs are the tensor arguments and then the captured tensors. Unless the request
    is strict, what would happen only while tracing, such as counting calls, is a caveat.
    """

    def __init__(self, request: TraceRequest) -> None:
        self._where, self.arguments = request.where, request.treedef
        is_dynamic = any(UNKNOWN in spec.shape for _, spec, _ in request.arguments)
        tracer = Tracer(request.specializer is not None, request.inlines_sizes)
        tracer.sizes.example, self._sizes = request.example, tracer.sizes
        context = TracingContext(
            request.is_strict, self._where, is_dynamic or not request.is_strict
        )
        context.has_fallback |= request.is_tentative
        reachable = context.reachable
        reachable.add(request.function, "self")
        for part in _python_parts(self.arguments):
            reachable.add(part, type(part).__name__)
        mode, records, random_state = _native.get_mode(), is_grad_enabled(), get_rng_state()
        is_done = False

        def work() -> tuple[list[Mutation], list[Mutation]]:
            nonlocal is_done
            stores, effects = context.run(
                lambda: self._record(request, context, tracer), tracer, convert_call
            )
            if request.is_strict and (label := next(reachable.differences(), None)) is not None:
                raise ConversionError(f"the function changes {label}.", self._where)
            for change in stores:
                change.undo()
            is_done = True
            return stores, effects

        def clean_up() -> None:
            _native.set_mode(mode)
            set_grad_enabled(records)
            if not is_done:
                reachable.restore()
                set_rng_state(random_state)

        stores, effects = with_cleanup(work, clean_up)
        self.caveats, self.is_repeatable = context.caveats, context.is_repeatable
        self._record_assumptions(tracer, context, stores, effects)

    def _record(
        self, request: TraceRequest, context: TracingContext, tracer: Tracer
    ) -> tuple[list[Mutation], list[Mutation]]:
        _native.set_mode(tracer)
        records = is_grad_enabled()
        given = unflatten(self.arguments, [tracer.add_argument(*a) for a in request.arguments])
        if request.specializer is None:
            with tracer.preparing(request.prepare):
                returned = convert_call(request.function)(*given[0], **given[1])
        else:
            returned = request.specializer(tracer.ranks, convert_call(request.function), given)
        if tracer.ranks.has_kept_axes and (request.is_strict or request.is_tentative):
            unsupported(
                "squeeze meets an unknown size, so the rank is data-dependent.", self._where
            )
        after, proxies = flatten(given)
        if after != self.arguments or not all(map(operator.is_, proxies, tracer.arguments)):
            unsupported("a list or a dict that is an argument is edited.", self._where)
        if request.is_strict:
            if is_grad_enabled() != records:
                unsupported("the function leaves gradients turned on or off.", self._where)
            require_sound(context, tracer, given, returned)
        stores, effects = ([], []) if request.is_strict else self._sort(context)
        self._record_results(tracer, returned, stores, request.is_strict)
        if tracer.errors:
            raise tracer.errors[0]
        return stores, effects

    def _sort(self, context: TracingContext) -> tuple[list[Mutation], list[Mutation]]:
        """Return the stores of traced tensors, which each run repeats, and the other effects."""
        stores, effects = [], []
        for buffer in context.reachable.edited_arrays():
            context.disable_reuse(f"the function edits the array {buffer.label}")
        for change in context.reachable.changes():
            is_entry = change.key is not MISSING
            if holds_variable(change.new):
                if not is_entry:
                    unsupported(
                        f"a traced tensor is put in the list {change.label}, which outlives the "
                        "call. Return it instead.",
                        self._where,
                    )
                stores.append(change)
            # What is filled in for the first time, such as a parameter, is seen by the next trace.
            elif not (is_entry and (change.old is MISSING or change.old is None)):
                context.note(
                    f"the function changes {change.label}, which is Python state", self._where
                )
                effects.append(change)
        return stores, effects

    def _record_results(
        self, tracer: Tracer, returned: Any, stores: list[Mutation], is_strict: bool
    ) -> None:
        self.treedef, tensors = flatten((returned, [change.new for change in stores]))
        for leaf in static_leaves(self.treedef):
            if holds_variable(leaf):
                unsupported(
                    f"a {type(leaf).__name__} that holds a traced tensor outlives the call. Use a "
                    "list, a tuple, a dict or a dataclass.",
                    self._where,
                )
        proxies = list(map(tracer.proxy_of, tensors))
        self._expressions: dict[int, SizeExpression] = {}
        for at, proxy in enumerate(proxies):
            if isinstance(proxy, SymNumber):
                expression = tracer.sizes.expression(tracer.recorded(), proxy._exact)
                if expression is not None and len(proxy.pytype.types) == 1:
                    self._expressions[at] = expression
                elif is_strict:
                    unsupported("the function returns a symbolic number.", self._where)
        self._numbers: dict[Shapes, dict[int, Any] | None] = {}
        self.captured = list(tracer.captured)
        inputs = [*tracer.arguments, *tracer.captured.values()]
        positions = {proxy._storage: at for at, proxy in enumerate(inputs)}
        outputs: list[Value] = []

        def output(value: Value) -> int:
            outputs.append(value)
            return len(outputs) - 1

        def recipe(proxy: Proxy) -> tuple[int, Sequence[Any]]:
            """Say where a result is among the inputs and outputs. Views of inputs stay views."""
            if proxy._storage in positions and all(step.is_fixed for step in proxy._view_ops):
                return positions[proxy._storage], () if tracer.is_input(proxy) else proxy._view_ops
            return len(inputs) + output(proxy._value), ()

        self._results = list(map(recipe, proxies))
        # Such a view is taken after the graph has run, when it is too late to turn to the Python.
        if is_strict and tracer.ranks.has_removed_axes and any(steps for _, steps in self._results):
            unsupported("a view that is returned may come from a squeeze of an unknown size.")
        results = [proxy._value for proxy in proxies]
        edited = [storage for storage in positions if storage._value is not storage.first]
        self._edits = []
        for storage in edited:
            has_history = storage.has_new_history and not storage.stop_gradient
            final = storage if has_history or storage.stop_gradient else storage.detach()
            self._edits.append((positions[storage], output(tracer.value_of(final)), has_history))
        self.writes = {storage.first: storage._value for storage in edited}
        """What the inputs that are edited, or replaced where they are stored, end up holding."""
        for change in stores:
            (before, olds), (after, news) = flatten(change.old), flatten(change.new)
            for old, final in zip(olds, news, strict=True) if before == after else ():
                if old in tracer.captured:
                    self.writes[tracer.captured[old]._storage.first] = tracer.value_of(final)
        # An earlier op's backward pass refuses these edits, unlike a running statistic's.
        self._counted = [at for storage, at in positions.items() if storage.has_counted_edit]
        self._grad_enabled = [at for storage, at in positions.items() if storage.enables_grad]
        self._grad_disabled = [at for at, proxy in enumerate(inputs) if proxy._is_detached]
        totals = tracer.gradients.stored
        self._gradients = {
            at: output(totals[storage.first])
            for storage, at in positions.items()
            if storage.first in totals
        }
        self._retains_graph = tracer.gradients.retains_graph
        self.latest_results: list[weakref.ref[Tensor]] = []
        """The tensors of the latest run, if there are several, which ``output_spec`` may name."""
        firsts = [storage.first for storage in positions]
        self.graph = Graph(firsts, tracer.instructions, results)
        """All that was recorded, with an output for each tensor in ``treedef``."""
        # A random op advances the stream even if nothing uses its result.
        kept = set(map(id, prune_deep(tracer.instructions, outputs)))
        outputs += [
            i.outputs[0] for i in tracer.instructions if i.op is next_key and id(i) not in kept
        ]
        self._effective = Graph(firsts, prune_deep(tracer.instructions, outputs), outputs)
        self._edited = [storage.first for storage in edited]
        with using_mode(None):
            count = len(tracer.arguments)
            self._require_apart([None] * count + self.captured, range(count, len(inputs)))

    def _record_assumptions(
        self,
        tracer: Tracer,
        context: TracingContext,
        stores: list[Mutation],
        effects: list[Mutation],
    ) -> None:
        self._stores = [(change.place, change.key) for change in stores]
        self._guards = Guards(context.reachable, [*stores, *effects])
        self._inspected = [(tensor, tensor._array().tobytes()) for tensor in tracer.inspected]
        self._metadata = list(map(tensor_metadata, self.captured))
        reached = context.reachable.tensors
        self._reached = frozenset(map(id, reached))
        self._unused = [tensor for tensor in reached if tensor not in tracer.captured]
        self._unused_metadata = list(map(tensor_metadata, self._unused))
        # Only hasattr and getattr can depend on an attribute that a tensor does not have.
        is_probed = context.is_strict and context.reachable.probes
        self._attributes = [(vars(x), [*vars(x)]) for x in reached] if is_probed else None
        self.is_random = any(each.op.is_stateful for each in self._effective.instructions)
        # What the function stores, such as a recurrent state, is an argument of the next call.
        self._stored_treedef, stored = flatten([change.old for change in stores])
        self._stored_metadata = list(map(tensor_metadata, stored))
        positions = {tensor: at for at, tensor in enumerate(self.captured)}
        pinned = {each for each in self._guards.expected if isinstance(each, Tensor)}
        read = [(at, tensor) for at, tensor in enumerate(stored) if tensor in positions]
        self._pinned = [(at, tensor) for at, tensor in read if tensor in pinned]
        self._carried = [(at, positions[tensor]) for at, tensor in read if tensor not in pinned]

    def prepare(self) -> Trace:
        """Derive the backward graph, which only a trace that is to run needs, and return this."""
        self._differentiable = DifferentiableGraph(self._effective, self._edited)
        return self

    def numbers_for(self, shapes: Shapes) -> dict[int, Any] | None:
        """Return the results that are Python's numbers, or None if the shapes do not fit."""
        numbers: dict[int, Any] | None = self._numbers.get(shapes, MISSING)
        if numbers is MISSING:
            bindings, numbers = self._sizes.bind(shapes), None
            if bindings is not None and self._sizes.hold(bindings):
                numbers = {at: expression(bindings) for at, expression in self._expressions.items()}
            if len(self._numbers) >= _MAX_CACHED_SHAPES:
                self._numbers.clear()
            self._numbers[shapes] = numbers
        return numbers

    def takes(self, arguments: list[Tensor], inputs: list[Tensor]) -> bool:
        """Return whether the function could not tell these tensors from the ones that it traced."""
        # Whether a reshape is a view, which an edit shows in, depends on the strides.
        if self._edits and not all(inputs[at].is_contiguous() for at, _, _ in self._edits):
            return False
        return self._reached.isdisjoint(map(id, arguments)) and (
            self._attributes is None or not any(map(vars, arguments))
        )

    def bind(self, arguments: list[Tensor]) -> list[Tensor] | None:
        """Return the graph's inputs, or None if something that the trace assumed has changed."""
        if not (self.is_repeatable and self._guards.hold()):
            return None
        if self._unused and list(map(tensor_metadata, self._unused)) != self._unused_metadata:
            return None
        if self._attributes and any([*held] != names for held, names in self._attributes):
            return None
        captured = self.captured
        if self._stores:
            treedef, stored = flatten([p.get(key, MISSING) for p, key in self._stores])
            if (treedef, list(map(tensor_metadata, stored))) != (
                self._stored_treedef,
                self._stored_metadata,
            ):
                return None
            if any(stored[at] is not tensor for at, tensor in self._pinned):
                return None
            captured = list(captured)
            for at, position in self._carried:
                captured[position] = stored[at]
        if list(map(tensor_metadata, captured)) != self._metadata:
            return None
        if any(tensor._array().tobytes() != values for tensor, values in self._inspected):
            return None
        return arguments + captured

    def _require_apart(self, inputs: Sequence[Any], among: Sequence[int]) -> None:
        for edited, _, _ in self._edits:
            tensor = inputs[edited]
            for at in among if tensor is not None else ():
                if at != edited and tensor._is_shared_buffer_with(inputs[at]):
                    raise ConversionError(
                        "a tensor is edited in place, but shares memory with another that the "
                        "function uses. Pass a clone.",
                        self._where,
                    )

    def check(self, inputs: list[Tensor]) -> None:
        """Raise if the graph would miss an edit, because it takes these inputs to be distinct."""
        if self._edits:
            count = len(inputs) - len(self.captured)
            self._require_apart(inputs, range(len(inputs) if self._edits[0][0] < count else count))

    def compute(self, inputs: list[Tensor]) -> list[Tensor]:
        """Run the graph on the inputs from `bind`. It edits none of them."""
        for at in self._grad_enabled:
            inputs[at].stop_gradient = False
        return self._differentiable(inputs)

    def finish(self, inputs: list[Tensor], outputs: list[Tensor], numbers: dict[int, Any]) -> Any:
        """Make the function's edits and stores, and return what it does."""
        if self._gradients:
            grads = [outputs[output] for output in self._gradients.values()]
            autograd.backward([inputs[at] for at in self._gradients], grads, self._retains_graph)
        for at, output, has_history in self._edits:
            if has_history:
                write_inplace("to_static", inputs[at], outputs[output])
            else:
                overwrite(inputs[at], outputs[output])
        for at in self._counted:
            inputs[at]._count_edit()
        for at in self._grad_disabled:
            inputs[at].stop_gradient = True
        tensors, results = inputs + outputs, []
        for at, steps in self._results:
            results.append(tensors[at])
            for step in steps:
                results[-1] = step.apply(results[-1])
        if len(results) > 1:
            self.latest_results = list(map(weakref.ref, results))
        for at, number in numbers.items():
            results[at] = number
        returned, stored = unflatten(self.treedef, results)
        for (place, key), value in zip(self._stores, stored, strict=True):
            store(place, key, value)
        return returned
