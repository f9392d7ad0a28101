"""Precise, deformable and perspective pooling of boxes, with the gradients that train them."""

import numpy as np
from _common import digest, start

from paddle import fluid


class Bins(int):
    """Paddle 1.8 divides the channels by the bins with `/`, and then refuses the float."""

    def __rtruediv__(self, channels):
        return channels // self


layers, two = fluid.layers, Bins(2)
image = fluid.data("image", [None, 3, 12, 14])
rois, quads = (fluid.data(n, [None, k], lod_level=1) for n, k in (("rois", 4), ("quads", 8)))
rois.stop_gradient = False  # Paddle 1.8 cannot leave out this gradient.
features = layers.conv2d(image, 8, 1, act="tanh")
precise = layers.prroi_pool(features, rois, 0.5, 2, 2)
moves = layers.conv2d(precise, 2, 1)
options = {"spatial_scale": 0.5, "pooled_height": two, "pooled_width": two, "sample_per_part": 3}
pooled = [
    precise,
    layers.deformable_roi_pooling(features, rois, moves, **options),
    layers.deformable_roi_pooling(features, rois, moves, True, **options),
    layers.deformable_roi_pooling(
        features, rois, moves, group_size=[2, 2], position_sensitive=True, **options
    ),
]
straight, valid, matrices = layers.roi_perspective_transform(features, quads, 4, 9, 0.5)
loss = layers.sums([layers.reduce_mean(layers.square(each)) for each in [*pooled, straight]])
fluid.optimizer.SGD(0.1).minimize(loss)

executor, rng = start(), np.random.RandomState(0)
for _ in range(3):
    low = rng.uniform(-2, 14, (5, 2))
    corners = np.tile(low, 4) + np.array([0, 0, 16, 1, 15, 9, -1, 8]) + rng.rand(5, 8)
    boxes = {"rois": np.hstack([low, low + rng.uniform(3, 16, (5, 2))]), "quads": corners}
    feed = {
        name: fluid.create_lod_tensor(each.astype("float32"), [[3, 2]], fluid.CPUPlace())
        for name, each in boxes.items()
    }
    feed["image"] = rng.randn(2, 3, 12, 14).astype("float32")
    results = [loss, *pooled, straight, valid, matrices]
    digest(*executor.run(feed=feed, fetch_list=results, return_numpy=False))
