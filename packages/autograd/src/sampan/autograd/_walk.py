"""The backward walk over the tape."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence

from sampan.core import Tensor
from sampan.core.ops.arithmetic import accumulate
from sampan.kernels._native import Node, Walk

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
    last_uses: dict[Node, int] | None = None,
) -> Iterator[tuple[Node, list[Tensor | None]]]:
    """Yield nodes with the finished gradients of their outputs, newest node first.

    The walk keeps to ``relevant``, and no gradient passes a ``blocked`` edge there. Without
    ``relevant``, only leaves and watched nodes are yielded. A leaf in ``last_uses`` comes right
    after the node with that sequence number, instead of near the end.
    """
    walker = Walk(retain_graph, relevant, last_uses or {}, accumulate)
    for edge, grad in seeds:
        walker.receive(*edge, grad)
    while stop := _advance(walker):
        node, grads = stop
        # As in Paddle, a leaf's hooks see only what is about to be added to its `grad`.
        if node.watchers is not None and (relevant is None or node.op is not None):
            node.watchers.run_hooks(grads)
        yield stop
        if blocked:
            grads[:] = [None if (node, at) in blocked else each for at, each in enumerate(grads)]
        del stop, grads  # The walker frees each gradient as soon as it has been used.


def _advance(walker: Walk) -> tuple[Node, list[Tensor | None]] | None:
    try:
        return walker.advance()
    except RuntimeError as error:
        if walker.origin is not None and len(error.args) == 1:
            error.args = (f"{error}\n  The op was made at {walker.origin}.",)
        raise
