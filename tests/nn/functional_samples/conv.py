import numpy as np
from convolution_reference import correlated, spread
from sampling import Sample, Values

from sampan.nn import functional as F


def row(function, x, weight, bias, reference, geometry, **kwargs):
    """``kwargs`` spell the geometry: stride, padding, dilation, groups and a transpose's sizes."""

    def expected(x, weight, bias, data_format="NC", **_):
        if data_format.startswith("NC"):
            return reference(x, weight, bias, *geometry)
        return np.moveaxis(reference(np.moveaxis(x, -1, 1), weight, bias, *geometry), 1, -1)

    return Sample(function, [Values(*x), Values(*weight), bias and Values(bias)], expected, kwargs)


def conv2d(amounts, x=(2, 4, 6, 4), **kwargs):
    geometry = (2, 1), amounts, (1, 1), 2
    return row(
        F.conv2d, x, (6, 2, 3, 2), 6, correlated, geometry, stride=[2, 1], groups=2, **kwargs
    )


def conv2d_transpose(amounts, sizes, **kwargs):
    geometry = (2, 2), amounts, (1, 1), 2, sizes
    shapes = (2, 4, 5, 4), (4, 3, 3, 3), 6
    return row(F.conv2d_transpose, *shapes, spread, geometry, stride=2, groups=2, **kwargs)


SAMPLES = [
    conv2d((1, 1, 1, 1), padding=1),
    conv2d((1, 1, 2, 2), padding=[1, 2]),
    conv2d((1, 0, 2, 3), padding=[1, 0, 2, 3]),
    conv2d((1, 0, 2, 3), padding=[[0, 0], [0, 0], [1, 0], [2, 3]]),
    conv2d((1, 0, 2, 3), padding=[[0, 0], [1, 0], [2, 3], [0, 0]], data_format="NHWC"),
    conv2d((0, 0, 0, 0), padding="valid"),
    conv2d((0, 1, 0, 1), padding="SAME"),
    conv2d((0, 1, 0, 1), padding="SAME", dilation=2),
    row(
        F.conv1d,
        (2, 9, 3),
        (4, 3, 3),
        None,
        correlated,
        ((1,), (1, 2), (2,), 1),
        padding=[1, 2],
        dilation=2,
        data_format="NLC",
    ),
    row(
        F.conv3d, (1, 2, 3, 4, 5), (3, 2, 2, 2, 2), 3, correlated, ((1,) * 3, (0,) * 6, (1,) * 3, 1)
    ),
    conv2d_transpose((1, 1, 1, 1), (9, 7), padding=1),
    conv2d_transpose((1, 1, 1, 1), (10, 7), padding=1, output_padding=[1, 0]),
    conv2d_transpose((0, 0, 0, 0), (12, 10), output_size=[12, 10]),
    conv2d_transpose((1, 1, 0, 1), (9, 8), padding="SAME"),
    conv2d_transpose((1, 1, 0, 1), (10, 9), padding="SAME", output_padding=1),
    row(
        F.conv1d_transpose,
        (2, 5, 3),
        (3, 4, 2),
        4,
        spread,
        ((3,), (0, 0), (2,), 1, (15,)),
        stride=3,
        dilation=2,
        data_format="NLC",
    ),
    row(
        F.conv3d_transpose,
        (1, 2, 2, 3, 4),
        (2, 3, 2, 2, 2),
        None,
        spread,
        ((1,) * 3, (0,) * 6, (1,) * 3, 1, (3, 4, 5)),
    ),
]
