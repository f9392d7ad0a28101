import itertools
import math

import numpy as np
from sampling import Sample, Values

from sampan.nn import functional as F
from sampan.nn.ops.interpolate import interpolate_last

DTYPES = ("float32", "float64", "float16")


def hat(distance):
    return max(1 - abs(distance), 0)


def keys(distance):
    d = abs(distance)
    near, far = 1.25 * d**3 - 2.25 * d**2 + 1, -0.75 * d**3 + 3.75 * d**2 - 6 * d + 3
    return near if d <= 1 else far if d < 2 else 0


def box(distance):
    return float(0 <= distance < 1)


def corners(i, old, new):
    return i * (old - 1) / (new - 1)


def centers(i, old, new):
    return (i + 0.5) * old / new - 0.5


def origin(i, old, new):
    return i * old / new


def resized(x, sizes, kernel, place, first=2):
    for axis, new in enumerate(sizes, first):
        old = x.shape[axis]
        matrix = np.zeros((new, old))
        for i, j in itertools.product(range(new), range(-3, old + 3)):
            matrix[i, min(max(j, 0), old - 1)] += kernel(place(i, old, new) - j)
        x = np.moveaxis(np.tensordot(matrix, x, (1, axis)), 0, axis)
    return x


def resize(shape, sizes, kernel, place, function=F.interpolate, first=2, **options):
    given = options if "scale_factor" in options else {"size": sizes, **options}

    def reference(x, **_):
        return resized(x, sizes, kernel, place, first)

    return Sample(function, [Values(*shape)], reference, given, DTYPES)


def sampled(x, grid, mode="bilinear", padding_mode="zeros", align_corners=True):
    out = np.zeros((*x.shape[:2], *grid.shape[1:-1]))
    kernel = hat if mode == "bilinear" else lambda distance: box(distance + 0.5)
    for n, *at in np.ndindex(grid.shape[:-1]):
        values = x[n]
        for fraction, size in zip(grid[(n, *at)], x.shape[:1:-1], strict=True):
            while padding_mode == "reflection" and abs(fraction) > 1:
                fraction = math.copysign(2, fraction) - fraction
            place = (fraction + 1) / 2 * (size - align_corners) - 0.5 * (not align_corners)
            place = place if padding_mode == "zeros" else min(max(place, 0), size - 1)
            values = values @ [kernel(place - j) for j in range(size)]
        out[(n, slice(None), *at)] = values
    return out


def moved(theta, shape, align_corners):
    reach = [1 if align_corners else 1 - 1 / n for n in shape[2:]]
    lines = [np.linspace(-end, end, n) for end, n in zip(reach, shape[2:], strict=True)]
    points = np.stack([*np.meshgrid(*lines, indexing="ij")[::-1], np.ones(shape[2:])], -1)
    return np.einsum("...k,njk->n...j", points, theta)


IMAGE = (2, 2, 3, 5)
SAMPLES = [
    Sample(
        interpolate_last,
        [Values(2, 3, 5, 9), (6, 15), (), "nearest", "origin"],
        lambda x, *_: x.repeat(2, 1).repeat(3, 2),
        dtypes=("float32",),
        differentiable=False,
    ),
    resize(IMAGE, [6, 10], box, origin, F.upsample, scale_factor=2),
    resize((1, 2, 3, 4, 5), [2, 7, 3], box, origin),
    resize((1, 2, 11), [4], hat, origin, mode="linear", align_mode=1),
    resize(IMAGE, [7, 19], hat, centers, mode="bilinear"),
    resize(IMAGE, [2, 9], hat, corners, mode="bilinear", align_corners=True),
    resize((1, 3, 4, 2), [5, 3], hat, centers, first=1, mode="bilinear", data_format="NHWC"),
    resize((1, 2, 2, 3, 4), [3, 2, 5], hat, centers, mode="trilinear"),
    resize(IMAGE, [5, 4], keys, centers, mode="bicubic"),
    resize(IMAGE, [5, 8], keys, corners, mode="bicubic", align_corners=True),
    resize(
        (1, 2, 5), [8], hat, lambda i, *_: (i + 0.5) / 1.75 - 0.5, mode="linear", scale_factor=1.75
    ),
    resize(
        (1, 2, 5), [8], hat, centers, mode="linear", scale_factor=1.75, recompute_scale_factor=True
    ),
    Sample(
        F.interpolate,
        [Values(1, 2, 6)],
        lambda x, **_: x.reshape(1, 2, 3, 2).mean(-1),
        {"size": 3, "mode": "area"},
    ),
    *(
        Sample(
            F.grid_sample,
            [Values(*shape), Values(2, *counts, len(counts)), *options],
            sampled,
            dtypes=DTYPES[:2],
        )
        for shape, counts, *options in [
            (IMAGE, (2, 3)),
            (IMAGE, (2, 3), "bilinear", "reflection", False),
            (IMAGE, (2, 3), "nearest", "reflection", True),
            ((2, 1, 2, 3, 2), (1, 2, 2), "bilinear", "border", False),
        ]
    ),
    Sample(F.affine_grid, [Values(2, 2, 3), [2, 1, 3, 4], True], moved, dtypes=DTYPES[:2]),
    Sample(F.affine_grid, [Values(1, 3, 4), [1, 1, 2, 3, 2], False], moved, dtypes=DTYPES[:2]),
]
