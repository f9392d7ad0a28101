import numpy as np
from sampling import Sample, Values

from sampan.nn import functional as F


def standardized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def group_norm(x, groups, weight=1, bias=0, data_format="NCHW"):
    axis = data_format.index("C")
    parts = [standardized(part, tuple(range(1, x.ndim))) for part in np.split(x, groups, axis)]
    return (np.concatenate(parts, axis).swapaxes(axis, -1) * weight + bias).swapaxes(axis, -1)


def instance_norm(x, data_format="NCHW", **affine):
    return group_norm(x, x.shape[data_format.index("C")], data_format=data_format, **affine)


def frozen(x, mean, variance, **_):
    return (x - mean[:, None]) / np.sqrt(variance[:, None] + 1e-5)


def normalize(x, p=2, axis=1):
    return x / np.linalg.norm(x, p, axis, keepdims=True)


AFFINE = {"weight": Values(6), "bias": Values(6)}
RUNNING = [Values(6, differentiable=False), Values(6, low=0.5, differentiable=False)]

SAMPLES = [
    Sample(
        F.layer_norm,
        [Values(2, 3, 5), [3, 5], Values(3, 5), Values(15)],
        lambda x, _, weight, bias: standardized(x, (1, 2)) * weight + bias.reshape(3, 5),
    ),
    Sample(F.layer_norm, [Values(4, 9), 9], lambda x, _: standardized(x, 1)),
    Sample(F.batch_norm, [Values(2, 6, 5), *RUNNING], frozen),
    Sample(
        F.batch_norm,
        [Values(2, 5, 6), *RUNNING],
        lambda x, *_, weight, bias, **__: standardized(x, (0, 1)) * weight + bias,
        {"training": True, "data_format": "NLC", **AFFINE},
    ),
    Sample(F.group_norm, [Values(2, 6, 3, 3), 2], group_norm, AFFINE),
    Sample(F.group_norm, [Values(2, 3, 3, 6), 3], group_norm, {"data_format": "NHWC", **AFFINE}),
    Sample(F.group_norm, [Values(3, 6, 19), 3], group_norm),
    Sample(F.group_norm, [Values(3, 6), 1], group_norm),
    Sample(F.group_norm, [Values(0, 6, 2), 2], lambda x, _: x),
    Sample(F.instance_norm, [Values(2, 6, 3, 3)], instance_norm, AFFINE),
    Sample(F.instance_norm, [Values(2, 5, 6)], instance_norm, {"data_format": "NLC"}),
    Sample(F.instance_norm, [Values(2, 6, 5), *RUNNING], frozen, {"use_input_stats": False}),
    *(Sample(F.normalize, [Values(3, 7), p], normalize) for p in (1, 2, 3.5, np.inf)),
    Sample(F.normalize, [Values(7)], normalize, {"axis": -1}),
]
