"""The convolution of trees."""

from __future__ import annotations

from paddle.fluid._adapting import layer
from sampan.core import Tensor, ops
from sampan.core.arguments import require_rank
from sampan.core.ops.sizes import size_of


@layer("tree_conv")
def convolve_trees(nodes: Tensor, edges: Tensor, weight: Tensor, max_depth: int) -> Tensor:
    """Mix a left, a right and a top filter for each descendant, by its depth and its siblings."""
    for each in (nodes, edges):
        require_rank("tree_conv", each, [3])
    ids, is_edge = ops.arange(size_of(nodes, 1)) + 1, (edges > 0).all(2, keepdim=True)
    parents, children = (
        ((edges[:, :, side : side + 1].astype("int64") == ids) & is_edge).astype(nodes.dtype)
        for side in (0, 1)
    )
    siblings = ops.matmul(parents, parents, transpose_y=True)
    earlier, others = ops.tril(siblings, -1).sum(2, keepdim=True), siblings.sum(2, keepdim=True) - 1
    place = ops.matmul(children, ops.where(others > 0, earlier / others.clip(1), 0.5), True)
    below = ops.matmul(parents, children, True)
    is_node = (ids.unsqueeze(1) <= is_edge.astype("int64").sum(1, keepdim=True) + 1).astype(
        nodes.dtype
    )
    patches = ops.zeros_like(nodes).unsqueeze(3)
    # From the deepest descendants up, each step moves the sums to their parents.
    for depth in reversed(range(max_depth)):
        top = 1 - depth / max_depth
        left = (1 - top) * place
        shares = ops.stack([left, (1 - top) * (1 - left), ops.full_like(left, top)], 3)
        patches = patches + nodes.unsqueeze(3) * shares
        if depth:
            patches = (below @ patches.flatten(2)).reshape([0, 0, weight.shape[0], 3])
    y = (patches.flatten(2) * is_node) @ weight.flatten(2).flatten(0, 1)
    return y.reshape([0, size_of(nodes, 1), *weight.shape[2:]])
