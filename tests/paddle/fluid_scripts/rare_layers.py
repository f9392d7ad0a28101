"""Layers that few models use, on a batch of unknown size."""

import numpy as np
from _common import digest, start

import paddle
from paddle import fluid
from paddle.fluid import layers as L
from paddle.fluid.contrib import layers as C
from paddle.fluid.layers.control_flow import lod_rank_table, max_sequence_len

rng, place = np.random.RandomState(0), fluid.CPUPlace()
feed = {
    "x": rng.rand(4, 3).astype("float32"),
    "image": rng.rand(2, 4, 4, 6).astype("float32"),
    "sizes": np.array([[8, 7], [5, 12]], "float32"),
    "ids": rng.randint(-(2**40), 2**40, (3, 9)),
    "few": np.array([5, 3, 5, 1, 3, 5]),
    "nodes": rng.rand(2, 6, 3).astype("float32"),
    "edges": np.array(
        [[[1, 2], [1, 3], [2, 4], [2, 5], [5, 6]], [[2, k] for k in (1, 5, 3, 4, 6)]]
    ),
}
feed["edges"] = feed["edges"].astype("int32")
x, image, sizes, ids, few, nodes, edges = (
    fluid.data(k, [None, *v.shape[1:]], v.dtype.name) for k, v in feed.items()
)
feed["tags"] = fluid.create_lod_tensor(np.array([[1], [2], [3], [7], [5], [2]]), [[1, 3, 2]], place)
feed["rows"] = fluid.create_lod_tensor(rng.rand(6, 2).astype("float32"), [[2, 1, 3]], place)
tags, rows = fluid.data("tags", [None, 1], "int64", 1), fluid.data("rows", [None, 2], "float32", 1)
small, ranks = L.cast(L.abs(ids) % 1000, "int32"), lod_rank_table(tags)
tree = np.array(
    [[0, 0, 0, 1, 2], [0, 1, 0, 3, 4], [0, 1, 0, 5, 0]] + [[4, 2, 1, 0, 0]] * 5, "int32"
)
given = fluid.ParamAttr(initializer=fluid.initializer.NumpyArrayInitializer(tree), trainable=False)
array = L.array_write(x * 2, L.ones([1], "int64"), L.array_write(x, L.zeros([1], "int64")))


def hashed(input, hash_size, num_hash=1):
    """Call `hash`, which in 1.8.5 fails in its own check of the arguments."""
    if paddle.__version__ != "1.8.5":
        return L.hash(input, hash_size, num_hash)
    helper = fluid.layer_helper.LayerHelper("hash")
    out = helper.create_variable_for_type_inference(input.dtype)
    attrs = {"num_hash": num_hash, "mod_by": hash_size}
    helper.append_op(type="hash", inputs={"X": input}, outputs={"Out": out}, attrs=attrs)
    return out


results = [
    L.space_to_depth(image, 2),
    L.im2sequence(image, [2, 3], [1, 2], [1, 0, 0, 1]),
    L.im2sequence(image, 2, 1, 0, sizes, [2, 2]),
    L.similarity_focus(image, 1, [0, 2]),
    L.similarity_focus(image, 3, [1]),
    L.adaptive_pool3d(L.unsqueeze(image, [1]), [2, 3, 2], "avg"),
    L.interpolate(image, [5, 7], resample="BICUBIC", align_corners=False),
    L.interpolate(image, scale=1.5, resample="BICUBIC"),
    hashed(ids, 1000, 3),
    hashed(ids[:, :2], 997),
    hashed(small[:, :3], 1000, 2),
    hashed(small, 1000),
    *L.unique_with_counts(few),
    *L.filter_by_instag(rows, tags, few[:2], True)[:1],
    *L.filter_by_instag(x[:3], tags, few[:1] * 9, False, 7)[:1],
    L.reorder_lod_tensor_by_rank(rows, ranks),
    L.reorder_lod_tensor_by_rank(x[:3], ranks),
    max_sequence_len(ranks),
    L.concat(array, 1),
    L.stack(array, 1),
    C.partial_concat([x, x * 2], 1, 2),
    C.partial_sum([x, x * x], 1),
    C.fused_elemwise_activation(x - 0.5, x, ["relu", "elementwise_add"]),
    C.fused_elemwise_activation(x, x, ["elementwise_mul", "scale"], scale=3.0),
    C.fused_embedding_seq_pool(tags, [8, 3], padding_idx=2),
    *C.tdm_child(tags, 8, 2, given),
    C.match_matrix_tensor(rows, rows * 2, 3)[0],
    C.tree_conv(nodes, edges, 4, 2, 3),
    *C.ctr_metric_bundle(x[:, :1], L.round(x[:, 1:2])),
]
digest(*start().run(feed=feed, fetch_list=results, return_numpy=False))
