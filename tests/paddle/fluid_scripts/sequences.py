"""The layers that rearrange sequences, and those that resize images."""

import numpy as np
from _common import digest, start

from paddle import fluid

layers, place, rng = fluid.layers, fluid.CPUPlace(), np.random.RandomState(0)
x = layers.data("x", [4], lod_level=1)
ids = layers.data("ids", [1], dtype="int64", lod_level=1)
nested = layers.data("nested", [2], lod_level=2)
rows = layers.data("rows", [6])
ones = layers.fill_constant([3, 1], "int64", 1)
image = layers.data("image", [2, 4, 5])
results = [
    layers.sequence_concat([x, x * 2]),
    layers.sequence_enumerate(ids, 3, 9),
    layers.sequence_expand(x, ids),
    layers.sequence_expand_as(rows, ids),
    layers.sequence_pool(nested, "sum"),
    layers.sequence_reshape(x, 2),
    layers.sequence_reverse(x),
    layers.sequence_scatter(rows, ids, layers.cast(ids, "float32")),
    layers.sequence_slice(x, ones, ones),
    layers.sequence_softmax(layers.cast(ids, "float32")),
    layers.sequence_unpad(*layers.sequence_pad(x, layers.ones([1], "float32"))),
    layers.sequence_mask(layers.reshape(ids, [-1])),
    layers.lod_reset(x, target_lod=[0, 1, 7]),
    *layers.lstm_unit(rows, rows, rows, 0.5),
    layers.resize_bilinear(image, [6, 3]),
    layers.resize_bilinear(image, scale=1.5, align_corners=False),
    layers.resize_nearest(image, scale=2.0),
    layers.image_resize(image, [3, 7], resample="NEAREST", align_corners=False),
]
feed = {
    "x": fluid.create_lod_tensor(rng.rand(7, 4).astype("float32"), [[2, 3, 2]], place),
    "ids": fluid.create_lod_tensor([[1, 2], [5], [0, 3, 4]], [[2, 1, 3]], place),
    "nested": fluid.create_lod_tensor(rng.rand(6, 2).astype("float32"), [[2, 1], [1, 3, 2]], place),
    "rows": rng.rand(3, 6).astype("float32"),
    "image": rng.rand(2, 2, 4, 5).astype("float32"),
}
digest(*start().run(feed=feed, fetch_list=results, return_numpy=False))
