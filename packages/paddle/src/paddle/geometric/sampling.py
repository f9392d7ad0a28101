"""Samples neighbors from a graph in CSC layout, and renumbers the nodes of the sample.

This prepares batches, so it runs on the host and in dynamic mode. The buffers are hints for GPUs.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle import _lazy
from sampan.core import Tensor, ops, to_tensor

__all__ = ["reindex_graph", "reindex_heter_graph", "sample_neighbors", "weighted_sample_neighbors"]


def _flat(x: Tensor) -> np.ndarray[Any, Any]:
    """Return a view, since a copy would cost time in proportion to the whole graph."""
    return x._array().reshape(-1)


def _sample(
    op: str,
    row: Tensor,
    colptr: Tensor,
    weights: Tensor | None,
    nodes: Tensor,
    size: int,
    eids: Tensor | None,
    return_eids: bool,
) -> tuple[Tensor, ...]:
    if return_eids and eids is None:
        raise ValueError(f"{op}: return_eids needs eids.")
    offsets, ids = _flat(colptr), _flat(nodes)
    if (outside := ids[(ids < 0) | (ids >= len(offsets) - 1)]).size:
        raise ValueError(f"{op}: there is no node {outside[0]} among {len(offsets) - 1}.")
    starts, ends = offsets[ids], offsets[ids + 1]
    if ((starts < 0) | (starts > ends) | (ends > row.size)).any():
        raise ValueError(f"{op}: colptr must rise from 0 to the {row.size} elements of row.")
    counts = ends - starts
    owners = np.arange(len(ids)).repeat(counts)
    ranks = np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
    edges = starts[owners] + ranks
    if size >= 0:
        # The first of several exponential clocks to ring is a sample in proportion to their rates.
        times = -np.log1p(-ops.rand([len(edges)], "float64").numpy())
        if weights is not None:
            times /= np.maximum(_flat(weights)[edges].astype(np.float64), 1e-300)
        order = np.lexsort([np.where(counts[owners] > size, times, ranks), owners])
        edges, counts = edges[order[ranks < size]], np.minimum(counts, size)
    results = [_flat(row)[edges], counts.astype(np.int32)]
    if return_eids and eids is not None:
        results.append(_flat(eids)[edges])
    return tuple(to_tensor(each, place=row.place) for each in results)


def sample_neighbors(
    row: Tensor,
    colptr: Tensor,
    input_nodes: Tensor,
    sample_size: int = -1,
    eids: Tensor | None = None,
    return_eids: bool = False,
    perm_buffer: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Return up to ``sample_size`` neighbors of each node, their counts and perhaps the edges."""
    return _sample(
        "sample_neighbors", row, colptr, None, input_nodes, sample_size, eids, return_eids
    )


def weighted_sample_neighbors(
    row: Tensor,
    colptr: Tensor,
    edge_weight: Tensor,
    input_nodes: Tensor,
    sample_size: int = -1,
    eids: Tensor | None = None,
    return_eids: bool = False,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Do `sample_neighbors`, drawing each edge in proportion to its weight."""
    op = "weighted_sample_neighbors"
    if edge_weight.size != row.size:
        raise ValueError(f"{op}: there are {edge_weight.size} weights for {row.size} edges.")
    return _sample(op, row, colptr, edge_weight, input_nodes, sample_size, eids, return_eids)


def reindex_heter_graph(
    x: Tensor,
    neighbors: Sequence[Tensor],
    count: Sequence[Tensor],
    value_buffer: Tensor | None = None,
    index_buffer: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Do `reindex_graph` for several kinds of edge at once."""
    nodes, counts = _flat(x), [_flat(each) for each in count]
    totals, lengths = [int(each.sum()) for each in counts], [len(each) for each in neighbors]
    if totals != lengths or any(len(each) != len(nodes) for each in counts):
        raise ValueError(
            f"reindex_graph: count needs an element for each of the {len(nodes)} nodes, and sums "
            f"to {totals} where there are {lengths} neighbors."
        )
    every = np.concatenate([nodes, *map(_flat, neighbors)])
    distinct, first, places = np.unique(every, return_index=True, return_inverse=True)
    order = first.argsort()
    numbers = order.argsort()[places]
    targets = np.concatenate([numbers[: len(nodes)].repeat(each) for each in counts])
    results = numbers[len(nodes) :], targets, distinct[order]
    return tuple(to_tensor(each, x.dtype, x.place) for each in results)


def reindex_graph(
    x: Tensor,
    neighbors: Tensor,
    count: Tensor,
    value_buffer: Tensor | None = None,
    index_buffer: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Number nodes as they first appear. Return the edges' sources and targets, and the old ids."""
    return reindex_heter_graph(x, [neighbors], [count])


__getattr__, __dir__ = _lazy.attach(__name__)
