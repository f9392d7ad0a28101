import numpy as np
from pooling_reference import adaptive, pooled, sliding
from sampling import Sample, Values

from sampan.nn import functional as F

MAXIMA, BOTH, AVERAGES = slice(0, 1), slice(0, 2), slice(2, 3)


def row(function, shape, kwargs, outputs, axes):
    """``axes`` has the count of adaptive windows, or the span, step and padding of sliding ones."""
    channels_last = kwargs.get("data_format", "").endswith("C")

    def reference(x, exclusive=True, divisor_override=None, ceil_mode=False, **_):
        x = np.moveaxis(x, -1, 1) if channels_last else x
        windows = [
            adaptive(size, axis) if isinstance(axis, int) else sliding(size, *axis, ceil_mode)
            for size, axis in zip(x.shape[2:], axes, strict=True)
        ]
        results = pooled(x, windows, exclusive, divisor_override)[outputs]
        return [np.moveaxis(result, 1, -1) if channels_last else result for result in results]

    returns = [None, "int32"] if outputs is BOTH else None
    return Sample(function, [Values(*shape)], reference, kwargs, ("float32", "float64"), returns)


LINE, IMAGE, VOLUME = (2, 3, 11), (2, 3, 7, 10), (1, 2, 4, 5, 6)
HALVES, MASK = (2, 2, 0, 0), {"return_mask": True}

SAMPLES = [
    row(F.max_pool1d, LINE, {"kernel_size": 2, "ceil_mode": True, **MASK}, BOTH, [HALVES]),
    row(F.max_pool2d, IMAGE, {"kernel_size": 2, "padding": "valid"}, MAXIMA, [HALVES] * 2),
    row(
        F.max_pool2d,
        IMAGE,
        {"kernel_size": 3, "stride": 2, "padding": "SAME", **MASK},
        BOTH,
        [(3, 2, 1, 1), (3, 2, 0, 1)],
    ),
    row(
        F.max_pool2d,
        IMAGE,
        {
            "kernel_size": 2,
            "padding": [[0, 0], [1, 0], [0, 1], [0, 0]],
            "data_format": "NHWC",
            **MASK,
        },
        BOTH,
        [(2, 2, 1, 0), (2, 2, 0, 1)],
    ),
    row(F.max_pool3d, VOLUME, {"kernel_size": 2, "data_format": "NDHWC"}, MAXIMA, [HALVES] * 3),
    row(
        F.avg_pool1d,
        LINE,
        {"kernel_size": [3], "stride": 1, "padding": [1, 2], "exclusive": False},
        AVERAGES,
        [(3, 1, 1, 2)],
    ),
    row(
        F.avg_pool2d,
        IMAGE,
        {"kernel_size": (2, 3), "padding": [0, 1], "ceil_mode": True, "data_format": "NHWC"},
        AVERAGES,
        [HALVES, (3, 3, 1, 1)],
    ),
    row(
        F.avg_pool2d,
        IMAGE,
        {"kernel_size": 4, "stride": 1, "padding": "SAME", "exclusive": False},
        AVERAGES,
        [(4, 1, 1, 2)] * 2,
    ),
    row(F.avg_pool3d, VOLUME, {"kernel_size": 2, "divisor_override": 3}, AVERAGES, [HALVES] * 3),
    row(F.adaptive_max_pool1d, LINE, {"output_size": 4}, MAXIMA, [4]),
    row(F.adaptive_max_pool2d, IMAGE, {"output_size": [None, 3], **MASK}, BOTH, [7, 3]),
    row(F.adaptive_max_pool3d, VOLUME, {"output_size": 1, **MASK}, BOTH, [1, 1, 1]),
    row(F.adaptive_avg_pool1d, LINE, {"output_size": [15]}, AVERAGES, [15]),
    row(F.adaptive_avg_pool2d, IMAGE, {"output_size": 1, "data_format": "NHWC"}, AVERAGES, [1, 1]),
    row(F.adaptive_avg_pool3d, VOLUME, {"output_size": (3, None, 2)}, AVERAGES, [3, 5, 2]),
]
