"""The backward walk over the tape."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from heapq import heappop, heappush

from sampan.core import Tensor, is_grad_enabled
from sampan.core.ops.arithmetic import accumulate
from sampan.kernels._native import Node

Edge = tuple[Node, int]
"""A tensor's place in the graph: its node, and which output of that node it is."""


def edge_of(tensor: Tensor) -> Edge:
    """Return the place of ``tensor`` in the graph."""
    return tensor._require_node(), tensor._output


def nodes_between(roots: Iterable[Node], targets: Collection[Node]) -> set[Node]:
    """Return the nodes on any path from one of ``roots`` back to one of ``targets``."""
    oldest = min((target.sequence for target in targets), default=0)
    parents: dict[Node, list[Node]] = {}
    stack = list(roots)
    while stack:
        node = stack.pop()
        if node not in parents and node.sequence >= oldest:
            parents[node] = node.parents
            stack += parents[node]
    found = set(targets)
    for node in sorted(parents, key=lambda node: node.sequence):
        if not found.isdisjoint(parents[node]):
            found.add(node)
    return found


def walk(
    seeds: Sequence[tuple[Edge, Tensor]],
    retain_graph: bool,
    relevant: set[Node] | None = None,
    blocked: Collection[Edge] = (),
    last_uses: Mapping[Node, int] = {},
) -> Iterator[tuple[Node, list[Tensor | None]]]:
    """Yield nodes with the finished gradients of their outputs, newest node first.

    Without ``relevant``, only leaves and watched nodes are yielded.

    A node is newer than all that it depends on, so by its turn every gradient has arrived. The walk
    keeps to ``relevant`` if that is given, and no gradient passes a ``blocked`` edge. A leaf in
    ``last_uses`` comes right after the node with that sequence number, instead of near the end.
    """
    is_recording = is_grad_enabled()
    pending: dict[Node, list[Tensor | None]] = {}
    queue: list[tuple[int, int, Node]] = []
    sums: set[Edge] = set()  # Gradients that this walk allocated, and so may add to in place.
    sent = [(node, output, grad) for (node, output), grad in seeds]
    while True:
        while sent:
            node, output, grad = sent.pop()
            grads = pending.get(node)
            if grads is None:
                grads = pending[node] = [None] * (node.output_count or 1)
                age = -node.sequence
                heappush(queue, (-last_uses[node] if node in last_uses else age, age, node))
            if (total := grads[output]) is None:
                grads[output] = grad
            elif not is_recording and (node, output) in sums:
                accumulate(total, grad)
            else:
                grads[output] = total + grad
                sums.add((node, output))
        if not queue:
            return
        grad = total = None  # type: ignore[assignment]
        node = heappop(queue)[2]
        grads, is_leaf = pending.pop(node), node.op is None
        if (watchers := node.watchers) is not None:
            watchers.run_hooks(grads)
        if is_leaf or watchers is not None or relevant is not None:
            yield node, grads
        if blocked:
            grads = [None if (node, i) in blocked else each for i, each in enumerate(grads)]
        if not is_leaf and (relevant is None or not relevant.isdisjoint(node.parents)):
            try:
                sent = node.backward(grads, relevant, retain_graph)
            except RuntimeError as error:
                if node.origin is not None and len(error.args) == 1:
                    error.args = (f"{error}\n  The op was made at {node.origin}.",)
                raise
