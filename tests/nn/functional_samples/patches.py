import numpy as np
from sampling import Given, Sample, Values, chances, positive
from scipy import ndimage, special, stats

from sampan.core import ops
from sampan.nn import functional as F
from sampan.nn.functional.detection import roi

IMAGE, ONES = Values(2, 4, 4, 6), Given(np.ones((4000, 1)), differentiable=False)
BOXES = [Given([[0.5, 0.5, 2.5, 2.5]], differentiable=False), Given([1], "int32")]


def windows(x):
    return np.lib.stride_tricks.sliding_window_view(x, (2, 2), (2, 3))


def shifted(x, *_):
    y = x.copy()
    y[:, 0], y[:, 1] = [0 * x[0, 0], x[0, 0]], [x[1, 1], 0 * x[0, 1]]
    return y


def unpooled(pool, unpool):
    def function(x):
        return unpool(*pool(x, 2, return_mask=True), 2)

    function.__name__ = unpool.__name__
    return function


def only_maxima(x):
    blocks = x.reshape(*x.shape[:2], *(n for size in x.shape[2:] for n in (size // 2, 2)))
    peaks = blocks.max(tuple(range(3, blocks.ndim, 2)), keepdims=True)
    return np.where(blocks == peaks, blocks, 0).reshape(x.shape)


def uneven(x, *_):
    for axis in range(2, x.ndim):
        x = np.maximum.reduceat(x, [0, 2, 5], axis)
    return x


def drawn(function, reference, *args):
    return Sample(function, [*args], reference, dtypes=("float32",))


SAMPLES = [
    Sample(
        F.pixel_shuffle,
        [IMAGE, 2],
        lambda x, _: x.reshape(2, 2, 2, 4, 6).transpose(0, 3, 1, 4, 2).reshape(2, 1, 8, 12),
    ),
    Sample(
        F.pixel_unshuffle,
        [IMAGE, 2],
        lambda x, _: x.reshape(2, 4, 2, 2, 3, 2).transpose(0, 1, 3, 5, 2, 4).reshape(2, 16, 2, 3),
    ),
    Sample(F.channel_shuffle, [IMAGE, 2], lambda x, _: x[:, [0, 2, 1, 3]]),
    Sample(F.temporal_shift, [IMAGE, 2], shifted),
    Sample(
        F.unfold, [IMAGE, 2], lambda x, _: windows(x).transpose(0, 1, 4, 5, 2, 3).reshape(2, 16, 15)
    ),
    Sample(
        F.fold,
        [Values(2, 2, 2), [1, 3], [1, 2]],
        lambda x, *_: (np.pad(x[:, 0], [(0, 0), (0, 1)]) + np.pad(x[:, 1], [(0, 0), (1, 0)]))[
            :, None, None
        ],
    ),
    Sample(
        F.local_response_norm,
        [IMAGE, 3, 0.5],
        lambda x, n, a: (
            x / (1 + a * ndimage.uniform_filter1d(x * x, n, 1, mode="constant")) ** 0.75
        ),
    ),
    Sample(
        lambda x, w: F.rms_norm(x, [6], w, 1e-3),
        [IMAGE, Values(6)],
        lambda x, w: x * w / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-3),
        sized=(1,),
    ),
    Sample(
        lambda x, w: F.rms_norm(x, [3, 4], w, 1e-3),
        [Values(2, 3, 4), Values(3, 4)],
        lambda x, w: x * w / np.sqrt((x * x).mean((1, 2), keepdims=True) + 1e-3),
        sized=(1,),
    ),
    Sample(
        roi.roi_align,
        [Values(1, 2, 4, 4), *BOXES, 1, 1.0, 2],
        lambda x, *_: windows(x)[:, :, :2, :2].mean((2, 3, 4, 5))[..., None, None],
    ),
    Sample(
        roi.roi_pool,
        [Values(1, 2, 4, 4), *BOXES, 1],
        lambda x, *_: x[..., 1:, 1:].max((2, 3), keepdims=True),
    ),
    Sample(F.lp_pool2d, [IMAGE, 2, 2, 1], lambda x, *_: np.sqrt((windows(x) ** 2).sum((4, 5)))),
    Sample(
        F.lp_pool1d,
        [positive(2, 3, 6), 3, 2],
        lambda x, *_: (x[..., ::2] ** 3 + x[..., 1::2] ** 3) ** (1 / 3),
    ),
    Sample(F.fractional_max_pool2d, [Values(2, 1, 7, 7), 3, None, 0.3], uneven),
    Sample(F.fractional_max_pool3d, [Values(2, 1, 7, 7, 7), 3, None, 0.3], uneven),
    *(
        Sample(
            unpooled(getattr(F, f"max_pool{n}d"), getattr(F, f"max_unpool{n}d")),
            [Values(2, 2, *[4] * n)],
            only_maxima,
            dtypes=("float32", "float64"),
        )
        for n in (1, 2, 3)
    ),
    Sample(
        F.bilinear,
        [Values(3, 4), Values(3, 5), Values(2, 4, 5), Values(1, 2)],
        lambda x, y, w, b: np.einsum("ni,kij,nj->nk", x, w, y) + b,
        slack=3,
    ),
    Sample(F.swiglu, [Values(3, 4)], lambda x: x[:, :2] * special.expit(x[:, :2]) * x[:, 2:]),
    Sample(F.rrelu, [IMAGE, 0.1, 0.3, False], lambda x, *_: np.maximum(x, 0.2 * x)),
    drawn(lambda x: F.rrelu(-x, 0.25, 0.75), stats.uniform(-0.75, 0.5), ONES),
    drawn(F.dropout1d, chances({0: 0.5, 2: 0.5}), ONES),
    *(
        drawn(
            lambda x, drop=drop: ops.round(drop(x, 0.2) * 1000),
            chances({-1236: 0.2, 1188: 0.8}),
            ONES,
        )
        for drop in (F.alpha_dropout, F.feature_alpha_dropout)
    ),
    drawn(
        lambda x: F.gumbel_softmax(ops.concat([x, 0 * x], 1), hard=True)[:, 0],
        stats.bernoulli(special.expit(1)),
        ONES,
    ),
]
