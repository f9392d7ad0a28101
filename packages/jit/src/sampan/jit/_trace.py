"""One trace of a function: how it is made, when it applies, and how it is run."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from sampan.core import Tensor, get_rng_state, set_rng_state
from sampan.core.dispatch import using_mode
from sampan.core.inference import Spec
from sampan.core.ops.copying import overwrite
from sampan.core.ops.inplace import become
from sampan.jit._calls import call, converting
from sampan.jit._errors import ConversionError, refuse
from sampan.jit._nests import Structure, flatten, holds_variable, leaves, rebuild
from sampan.jit._session import Session
from sampan.jit._taped import TapedGraph
from sampan.jit._tracing.handles import Traced
from sampan.jit._tracing.patches import tensor_patches
from sampan.jit._tracing.tracer import Tracer
from sampan.jit._watching import ABSENT, Change, store
from sampan.static.control.trimming import trim
from sampan.static.graph import Graph, Location, Value

describe = operator.attrgetter("_shape", "_dtype_code", "stop_gradient")
"""Return all that a trace depends on in a tensor."""

Argument = tuple[str, Spec, bool]
"""The name, the spec and the stop_gradient of a tensor argument."""


class Trace:
    """The graph of one call, with what the call did outside it: edits, and stored tensors.

    The graph's inputs are the tensor arguments and then the captured tensors. What would happen
    only while tracing, such as counting calls, is refused if ``is_strict``, or else is a caveat.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        structure: Structure,
        arguments: Sequence[Argument],
        where: Location,
        is_strict: bool,
    ) -> None:
        tracer, self._where, self.arguments = Tracer(), where, structure
        session, random_state = Session(is_strict, where), get_rng_state()
        for leaf in leaves(structure):
            session.watch.add(leaf, type(leaf).__name__)
        session.watch.add(function, "self")
        try:
            with tensor_patches.applied(), using_mode(tracer), converting(session):
                args, kwargs = rebuild(structure, [tracer.add_argument(*a) for a in arguments])
                returned = call(function)(*args, **kwargs)
                after, handles = flatten((args, kwargs))
                if after != structure or not all(map(operator.is_, handles, tracer.arguments)):
                    refuse("a list or a dict that is an argument is edited.", where)
                stores, effects = self._sort(session)
                self._record_results(tracer, returned, stores)
            if tracer.refusals:
                raise tracer.refusals[0]
        except BaseException:
            for change in session.watch.changes():
                change.undo()
            for snapshot in session.watch.edited_arrays():
                snapshot.restore()
            set_rng_state(random_state)
            raise
        for change in stores:
            change.undo()
        self.caveats, self.is_repeatable = session.caveats, session.is_repeatable
        self._record_assumptions(tracer, session, stores, effects)

    def _sort(self, session: Session) -> tuple[list[Change], list[Change]]:
        """Return the stores of traced tensors, which each run repeats, and the other effects."""
        stores, effects = [], []
        for snapshot in session.watch.edited_arrays():
            session.spoil(f"the function edits the array {snapshot.label}")
        for change in session.watch.changes():
            is_entry = change.key is not ABSENT
            if holds_variable(change.new):
                if not is_entry:
                    refuse(
                        f"a traced tensor is put in the list {change.label}, which outlives the "
                        "call. Return it instead.",
                        self._where,
                    )
                stores.append(change)
            # What is filled in for the first time, such as a parameter, is seen by the next trace.
            elif not (is_entry and (change.old is ABSENT or change.old is None)):
                session.note(
                    f"the function changes {change.label}, which is Python state", self._where
                )
                effects.append(change)
        return stores, effects

    def _record_results(self, tracer: Tracer, returned: Any, stores: list[Change]) -> None:
        self.structure, tensors = flatten((returned, [change.new for change in stores]))
        for leaf in leaves(self.structure):
            if holds_variable(leaf):
                refuse(
                    f"a {type(leaf).__name__} that holds a traced tensor outlives the call. Use a "
                    "list, a tuple, a dict or a dataclass.",
                    self._where,
                )
        handles = list(map(tracer.stand_in, tensors))
        self.captured = list(tracer.captured)
        inputs = [*tracer.arguments, *tracer.captured.values()]
        positions = {handle._memory: at for at, handle in enumerate(inputs)}
        outputs: list[Value] = []

        def output(value: Value) -> int:
            outputs.append(value)
            return len(outputs) - 1

        def recipe(handle: Traced) -> tuple[int, Sequence[Any]]:
            """Say where a result is among the inputs and outputs. Views of inputs stay views."""
            if handle._memory in positions and all(step.is_fixed for step in handle._steps):
                return positions[handle._memory], () if tracer.is_input(handle) else handle._steps
            return len(inputs) + output(handle._value), ()

        self._results = list(map(recipe, handles))
        results = [handle._value for handle in handles]
        edited = [memory for memory in positions if memory._value is not memory.first]
        self._edits = []
        for memory in edited:
            has_history = memory.has_new_history and not memory.stop_gradient
            final = memory if has_history or memory.stop_gradient else memory.detach()
            self._edits.append((positions[memory], output(tracer.value_of(final)), has_history))
        self.writes = {memory.first: memory._value for memory in edited}
        """What the inputs that are edited, or replaced where they are stored, end up holding."""
        for change in stores:
            (before, olds), (after, news) = flatten(change.old), flatten(change.new)
            for old, final in zip(olds, news, strict=True) if before == after else ():
                if old in tracer.captured:
                    self.writes[tracer.captured[old]._memory.first] = tracer.value_of(final)
        self._thawed = [at for memory, at in positions.items() if memory.is_thawed]
        self._frozen = [at for at, handle in enumerate(inputs) if handle._is_muted]
        firsts = [memory.first for memory in positions]
        self.graph = Graph(firsts, tracer.instructions, results)
        """All that was recorded, with an output for each tensor in ``structure``."""
        effective = Graph(firsts, trim(tracer.instructions, outputs), outputs)
        self._taped = TapedGraph(effective, [memory.first for memory in edited])
        with using_mode(None):
            count = len(tracer.arguments)
            self._require_apart([None] * count + self.captured, range(count, len(inputs)))

    def _record_assumptions(
        self, tracer: Tracer, session: Session, stores: list[Change], effects: list[Change]
    ) -> None:
        self._stores = [(change.place, change.key) for change in stores]
        self._guards = session.watch.guards([*stores, *effects])
        self._inspected = [(tensor, tensor._array().tobytes()) for tensor in tracer.inspected]
        self._described = list(map(describe, self.captured))
        # What the function stores, such as a recurrent state, is an argument of the next call.
        self._stored_structure, stored = flatten([change.old for change in stores])
        self._stored_described = list(map(describe, stored))
        positions = {tensor: at for at, tensor in enumerate(self.captured)}
        pinned = {each for each in self._guards.expected if isinstance(each, Tensor)}
        read = [(at, tensor) for at, tensor in enumerate(stored) if tensor in positions]
        self._pinned = [(at, tensor) for at, tensor in read if tensor in pinned]
        self._carried = [(at, positions[tensor]) for at, tensor in read if tensor not in pinned]

    def bind(self, arguments: list[Tensor]) -> list[Tensor] | None:
        """Return the graph's inputs, or None if something that the trace assumed has changed."""
        if not (self.is_repeatable and self._guards.hold()):
            return None
        captured = self.captured
        if self._stores:
            structure, stored = flatten([p.get(key, ABSENT) for p, key in self._stores])
            if (structure, list(map(describe, stored))) != (
                self._stored_structure,
                self._stored_described,
            ):
                return None
            if any(stored[at] is not tensor for at, tensor in self._pinned):
                return None
            captured = list(captured)
            for at, position in self._carried:
                captured[position] = stored[at]
        if list(map(describe, captured)) != self._described:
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

    def run(self, inputs: list[Tensor]) -> Any:
        """Do what the function does, given the inputs from `bind`."""
        for at in self._thawed:
            inputs[at].stop_gradient = False
        outputs = self._taped(inputs)
        for at, output, has_history in self._edits:
            if has_history:
                become("to_static", inputs[at], outputs[output])
            else:
                overwrite(inputs[at], outputs[output])
        for at in self._frozen:
            inputs[at].stop_gradient = True
        tensors, results = inputs + outputs, []
        for at, steps in self._results:
            results.append(tensors[at])
            for step in steps:
                results[-1] = step.take(results[-1])
        returned, stored = rebuild(self.structure, results)
        for (place, key), value in zip(self._stores, stored, strict=True):
            store(place, key, value)
        return returned
