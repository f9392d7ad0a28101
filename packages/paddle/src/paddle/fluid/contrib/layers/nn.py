"""Layers of recommenders and of text matching."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from paddle import _lazy
from paddle.fluid import layers
from paddle.fluid._adapting import Helper, activate, builds, layer, operator
from paddle.fluid.layers._random import seeded_draws
from paddle.fluid.layers._trees import convolve_trees
from sampan.core import Tensor, ops
from sampan.core.arguments import as_list, require_choice, require_rank, require_tensors
from sampan.core.dtypes import DTypeLike, as_dtype
from sampan.core.ops.sizes import positions, size_of
from sampan.inference import lod_detection
from sampan.inference.lod import offsets_of, with_lod
from sampan.nn import functional as F
from sampan.nn.functional import sequence
from sampan.nn.initializer import Constant
from sampan.nn.ops.segment import sequence_offsets
from sampan.nn.parameters import ParamAttrLike

__all__ = [
    "fused_elemwise_activation",
    "fused_embedding_seq_pool",
    "match_matrix_tensor",
    "multiclass_nms2",
    "partial_concat",
    "partial_sum",
    "shuffle_batch",
    "tdm_child",
    "tdm_sampler",
    "tree_conv",
]


@layer()
def multiclass_nms2(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = 0,
    return_index: bool = False,
    name: str | None = None,
) -> Any:
    """Do `layers.multiclass_nms`, and with ``return_index`` also give the kept boxes' indices."""
    limits = score_threshold, nms_top_k, keep_top_k, nms_threshold, normalized, nms_eta
    found = lod_detection.multiclass_nms(bboxes, scores, None, *limits, background_label)
    return found[:2] if return_index else found[0]


@layer()
def fused_elemwise_activation(
    x: Tensor,
    y: Tensor,
    functor_list: str | Sequence[str],
    axis: int = -1,
    scale: float = 0.0,
    save_intermediate_out: bool = True,
) -> Tensor:
    """Return ``binary(x, unary(y))`` or ``unary(binary(x, y))``, the outer one being named first.

    ``save_intermediate_out`` is a hint.
    """
    names = functor_list.split(",") if isinstance(functor_list, str) else list(functor_list)
    binaries = {
        "elementwise_add": layers.elementwise_add,
        "elementwise_mul": layers.elementwise_mul,
    }
    if len(names) != 2 or (names[0] in binaries) == (names[1] in binaries):
        raise ValueError(
            f"fused_elemwise_activation: functor_list is {names}, but must name one of "
            f"{list(binaries)}, and 'scale' or an activation."
        )

    def unary(name: str, value: Tensor) -> Tensor:
        return value * scale if name == "scale" else activate(value, name)

    if names[0] in binaries:
        return binaries[names[0]](x, unary(names[1], y), axis)
    return unary(names[0], binaries[names[1]](x, y, axis))


@builds
def fused_embedding_seq_pool(
    input: Tensor,
    size: Sequence[int],
    is_sparse: bool = False,
    padding_idx: int | None = None,
    combiner: str = "sum",
    param_attr: ParamAttrLike = None,
    dtype: DTypeLike = "float32",
) -> Tensor:
    """Return the sum of each sequence's embeddings."""
    require_choice("fused_embedding_seq_pool", "combiner", combiner, ("sum",))
    helper = Helper("fused_embedding_seq_pool", None, dtype)
    weight = helper.required_weight(size, param_attr)
    with operator(helper.kind):
        rows = F.embedding(input, weight, padding_idx, sparse=is_sparse)
        return layers.sequence_pool(rows.flatten(1), "sum")


def _columns(op: str, input: Any, start: int, length: int) -> list[Tensor]:
    parts = []
    for x in as_list(input):
        require_tensors(op, input=x)
        require_rank(op, x, [2])
        if x.shape[1] >= 0 and not -x.shape[1] <= start < x.shape[1]:
            raise ValueError(f"{op}: start_index is {start}, but an input has shape {x.shape}.")
        parts.append(x[:, start:] if length < 0 else x[:, start:][:, :length])
    return parts


@layer()
def partial_concat(input: Any, start_index: int = 0, length: int = -1) -> Tensor:
    """Join ``length`` columns of each matrix, from ``start_index`` on."""
    return ops.concat(_columns("partial_concat", input, start_index, length), 1)


@layer()
def partial_sum(input: Any, start_index: int = 0, length: int = -1) -> Tensor:
    """Add up ``length`` columns of each matrix, from ``start_index`` on."""
    return ops.add_n(_columns("partial_sum", input, start_index, length))


@layer()
def shuffle_batch(x: Tensor, seed: Tensor | int | None = None) -> Tensor:
    """Shuffle the vectors along the last axis among all their places."""
    rows = x.flatten(0, -2)
    return ops.index_select(rows, seeded_draws([size_of(rows, 0)], seed).argsort()).reshape(
        ops.shape(x)
    )


@builds
def match_matrix_tensor(
    x: Tensor,
    y: Tensor,
    channel_num: int,
    act: str | None = None,
    param_attr: ParamAttrLike = None,
    dtype: DTypeLike = "float32",
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Return ``x @ weight[:, k] @ y.T`` by sequence, and ``x @ weight``, as columns."""
    helper = Helper("match_matrix_tensor", name, dtype)
    shape = [*helper.sizes(x, 1), channel_num, *helper.sizes(y, 1)]
    weight = helper.required_weight(shape, param_attr)
    with operator(helper.kind):
        mapped = (x @ weight.flatten(1)).reshape([-1, *shape[1:]])
        left, heights = sequence.sequence_pad(mapped, offsets_of(helper.kind, x))
        right, widths = sequence.sequence_pad(y, offsets_of(helper.kind, y))
        products = ops.matmul(left.transpose([0, 2, 1, 3]), right.unsqueeze(1), transpose_y=True)
        is_row, is_column = (
            positions(products, axis) < lengths.reshape([-1, 1, 1, 1])
            for axis, lengths in ((2, heights), (3, widths))
        )
        kept = ops.masked_select(products, (is_row & is_column).expand_as(products))
        out = with_lod(kept.unsqueeze(1), [sequence_offsets(heights * widths * channel_num)])
    return activate(out, act), mapped.reshape([-1, 1])


@builds
def tree_conv(
    nodes_vector: Tensor,
    edge_set: Tensor,
    output_size: int,
    num_filters: int = 1,
    max_depth: int = 2,
    act: str | None = "tanh",
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    name: str | None = None,
) -> Tensor:
    """Convolve each node with its descendants (Mou and others, 2016).

    ``edge_set`` has pairs of a parent and a child, counted from 1, and is padded with zeros.
    """
    helper = Helper("tree_conv", name, nodes_vector.dtype)
    shape = [*helper.sizes(nodes_vector, 2), 3, output_size, num_filters]
    y = convolve_trees(nodes_vector, edge_set, helper.required_weight(shape, param_attr), max_depth)
    if bias_attr is not False:
        y = y + helper.bias(helper.sizes(y, 1), bias_attr)
    return activate(y, act)


def _table(kind: str, shape: list[int], attr: ParamAttrLike, dtype: DTypeLike) -> Tensor:
    require_choice(kind, "dtype", as_dtype(dtype).label, ("int32", "int64"))
    table = Helper(kind, None, dtype).required_weight(shape, attr, Constant(0))
    table.stop_gradient = True
    return table


@builds
def tdm_child(
    x: Tensor,
    node_nums: int,
    child_nums: int,
    param_attr: ParamAttrLike = None,
    dtype: DTypeLike = "int32",
) -> tuple[Tensor, Tensor]:
    """Return the children of each node, and 1 where they are items. Node 0 is padding.

    The parameter has a row for each node: its item or 0, its layer, its parent and its children.
    """
    tree = _table("tdm_child", [node_nums, 3 + child_nums], param_attr, dtype)
    with operator("tdm_child"):
        rows = sequence.take_rows(tree, x)
        is_parent = (x.unsqueeze(-1) != 0) & (rows[..., 3:4] != 0)
        children = ops.where(is_parent, rows[..., 3:], 0)
        return children, (is_parent & (sequence.take_rows(tree[:, 0], children) != 0)).astype(dtype)


@builds
def tdm_sampler(
    x: Tensor,
    neg_samples_num_list: Sequence[int],
    layer_node_num_list: Sequence[int],
    leaf_node_num: int,
    tree_travel_attr: ParamAttrLike = None,
    tree_layer_attr: ParamAttrLike = None,
    output_positive: bool = True,
    output_list: bool = True,
    seed: int = 0,
    tree_dtype: DTypeLike = "int32",
    dtype: DTypeLike = "int32",
) -> tuple[Any, ...]:
    """Return each item's node in each layer of a tree with other nodes, their labels and a mask.

    Each result is a list by layer, or else those joined. The mask is 0 where a path is padded.
    """
    counts, sizes = neg_samples_num_list, layer_node_num_list
    if len(counts) != len(sizes) or any(n >= size for n, size in zip(counts, sizes, strict=True)):
        raise ValueError(f"tdm_sampler: cannot draw {counts} other nodes from layers of {sizes}.")
    paths = _table("tdm_sampler", [leaf_node_num, len(sizes)], tree_travel_attr, tree_dtype)
    nodes = _table("tdm_sampler", [sum(sizes), 1], tree_layer_attr, tree_dtype)
    found = []
    with operator("tdm_sampler"):
        path, ends = sequence.take_rows(paths, x.flatten()), [0, *itertools.accumulate(sizes)]
        for at, count in enumerate(counts):
            own, level = path[:, at : at + 1], nodes[ends[at] : ends[at + 1], 0]
            draws = ops.uniform(
                [size_of(own, 0), sizes[at]], "float32", 0.0, 1.0, seed and seed + at
            )
            others = ops.topk(ops.where(level == own, -1.0, draws), count)[1]
            drawn = ops.concat([own, sequence.take_rows(level, others)], 1)[
                :, int(not output_positive) :
            ]
            mask = (own != 0).expand_as(drawn).astype(dtype)
            found.append([drawn.astype(dtype) * mask, (drawn == own).astype(dtype) * mask, mask])
        return tuple(
            [each.unsqueeze(2) for each in kind] if output_list else ops.concat(kind, 1)
            for kind in zip(*found, strict=True)
        )


__getattr__, __dir__ = _lazy.attach(__name__)
