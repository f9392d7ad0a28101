"""Layers without parameters, on a batch of unknown size."""

import numpy as np
from _common import digest, start

from paddle import fluid
from paddle.fluid import layers as L

rng = np.random.RandomState(0)
feed = {
    "x": rng.rand(4, 3).astype("float32"),
    "image": rng.rand(4, 4, 4, 6).astype("float32"),
    "label": np.array([[0], [2], [1], [2]]),
}
x, image, label = (fluid.data(k, [None, *v.shape[1:]], v.dtype.name) for k, v in feed.items())
y, square, ids = x * x - 0.3, L.assign(feed["x"][:3]), L.cast(L.argmax(x, 1), "int32")
normal, other, diagonal = (
    L.Normal(x, x + 1),
    L.Normal(y, x + 2),
    L.assign(np.diag([0.4, 0.5]).astype("f")),
)
vector = L.MultivariateNormalDiag(square[0, :2], diagonal)
results = [
    L.log1p(x),
    L.logsumexp(x),
    L.logsumexp(x, 1, True),
    L.clamp(x, 0.3, 0.6),
    L.addmm(square, square, square, 2.0, 3.0),
    L.addcmul(x, y, x, 0.5),
    L.nonzero(L.relu(y)),
    *L.nonzero(L.relu(y), True),
    L.index_select(x, ids, 1),
    L.dist(x, y, 1),
    L.dot(x, y),
    L.cross(x, y, 1),
    L.t(x),
    L.flip(x, [1]),
    L.roll(x, [1], [0]),
    L.kron(square, square),
    L.trace(square),
    L.arange(1, 7, 2),
    L.full([2], 1.5),
    L.full_like(x, 2.0),
    L.allclose(x, y),
    L.index_sample(x, label),
    L.shard_index(label, 4, 2, 1),
    L.pixel_shuffle(image, 2),
    L.temporal_shift(image, 2),
    L.unfold(image, 2),
    L.shuffle_channel(image, 2),
    L.crop_tensor(image, [2, 2, 2, 2], [1, 0, 1, 2]),
    L.crop(x, square),
    L.pad_constant_like(x, square[:2, :2], 7.0),
    L.image_resize_short(image, 5),
    L.fsp_matrix(image, image[:, :2]),
    L.add_position_encoding(image[:, 0], 0.5, 2.0),
    L.bpr_loss(x, label),
    L.dice_loss(x, label),
    *L.mean_iou(ids, L.cast(L.reshape(label, [-1]), "int32"), 4),
    L.sampling_id(L.one_hot(label, 3)),
    normal.log_prob(y),
    normal.entropy(),
    normal.kl_divergence(other),
    L.Uniform(y, x + 1).log_prob(x),
    L.Categorical(x).entropy(),
    L.Categorical(x).kl_divergence(L.Categorical(y)),
    vector.entropy(),
    vector.kl_divergence(L.MultivariateNormalDiag(square[1, :2], diagonal * 2)),
    L.shape(normal.sample([2])),
    L.shape(L.Uniform(0.0, 1.0).sample([2, 3])),
    L.shape(L.Normal([0.0], [1.0, 2.0]).sample([3])),
]
digest(*start().run(feed=feed, fetch_list=results))
