"""Differentiation inside a traced function: ``grad``, and ``backward`` with what it stores."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.autograd.engine import seed_gradients
from sampan.core import Tensor, no_grad, ops
from sampan.jit.context import needs_tape
from sampan.static import Variable
from sampan.static.autodiff import differentiate
from sampan.static.ir.graph import Value, free_values
from sampan.static.passes.dce import prune


class Gradients:
    """Records backward passes into the graph of a Tracer."""

    def __init__(self, tracer: Any) -> None:
        self._tracer = tracer
        self.leaves: list[Value] = []
        """The tensors that the function has made, and then set to take a gradient."""
        self.stored: dict[Value, Value] = {}
        """What ``backward`` has summed for each leaf and input."""
        self.retains_graph = False
        """Whether a ``backward`` has asked to keep the tape that leads to the inputs."""

    def _source(self, x: Tensor) -> Value:
        proxy = self._tracer.proxy_of(x)
        storage, value = proxy._storage, proxy._value
        if proxy._view_ops and storage.has_rederived_view:
            needs_tape("a gradient is taken with respect to a view that a branch or an edit meets.")
        source: Value = storage.first if proxy._is_input and not storage.has_new_history else value
        return source

    def _differentiate(
        self, seeds: list[tuple[Tensor, Tensor]], sources: list[Value], stops: Sequence[Value] = ()
    ) -> dict[Value, Tensor]:
        tracer = self._tracer
        starts = [(tracer.value_of(output), seed) for output, seed in seeds]
        ends = [value for value, _ in starts]
        code = prune(list(tracer.recorded()), ends)
        # What a loop carries may come from a source through the iterations before this one.
        free = set(free_values(code, ends))
        local = {value for each in tracer.instructions for value in each.outputs}
        carried = {value for value in free - tracer.inputs.keys() if not value.stop_gradient}
        if carried and not {*sources} <= local | carried:
            needs_tape("a gradient is taken across the iterations of a data-dependent loop.")
        with tracer.preparing(None):
            found = differentiate(tracer, code, starts, sources, stops)
        grads = {value: found[value] for value in sources if value in found}
        if any(grad._rows for grad in grads.values()):
            needs_tape("a sparse gradient is taken inside the function.")
        return grads

    def compute(
        self, outputs: list[Tensor], inputs: list[Tensor], grads: Any, stops: list[Tensor]
    ) -> list[Tensor | None]:
        """Return the gradient of each input, or None."""
        sources = [None if x.stop_gradient else self._source(x) for x in inputs]
        wanted = [value for value in sources if value is not None]
        seeds = seed_gradients("grad", outputs, grads)
        blocked = [value for value in map(self._source, stops) if value not in wanted]
        found = self._differentiate(seeds, wanted, blocked)
        return [None if value is None else found.get(value) for value in sources]

    def backward(self, output: Tensor, grad: Tensor | None, retain_graph: bool) -> None:
        """Add to `stored`, which the caller's tape receives after each run."""
        tracer = self._tracer
        if tracer.is_in_subgraph:
            needs_tape("backward is called under data-dependent control flow.")
        seeds = seed_gradients("backward", [output], grad)
        sources = [value for value in (*tracer.inputs, *self.leaves) if not value.stop_gradient]
        self.retains_graph |= bool(retain_graph)
        for value, total in self._differentiate(seeds, sources).items():
            with no_grad():
                old = self.stored.get(value)
                summed = ops.clone(total) if old is None else Variable(old) + total
            self.stored[value] = tracer.value_of(summed)

    def grad_of(self, x: Tensor) -> Tensor | None:
        """Return ``x.grad``. An input's holds what earlier calls left, unless this is an export."""
        source = self._source(x)
        if source not in self.leaves and not self._tracer.is_export:
            needs_tape("a stored gradient is read, which earlier calls may have added to.")
        if source not in self.stored:
            return None
        grad: Tensor = self._tracer.variable(self.stored[source])
        return grad
