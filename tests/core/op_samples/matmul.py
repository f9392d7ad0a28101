import numpy as np
from sampling import FLOATS, INEXACT, NUMERIC, Given, Sample, Values
from scipy.special import ndtr

from sampan.core import ops
from sampan.core.ops.matmul import linear

X = Values(3, 7)
CUBE = Values(3, 4, 5)


def product(x, y, transpose_x=False, transpose_y=False):
    left = "k" if x.ndim == 1 else "...ki" if transpose_x else "...ik"
    right = "k" if y.ndim == 1 else "...jk" if transpose_y else "...kj"
    result = "..." + "i" * (x.ndim > 1) + "j" * (y.ndim > 1)
    return np.einsum(f"{left},{right}->{result}", x, y, optimize=x.size * y.size > 10**5)


def affine(x, weight, bias=None, activation=None):
    y = product(x, weight) + (0 if bias is None else bias)
    return {None: y, "relu": np.maximum(y, 0), "gelu": y * ndtr(y)}[activation]


def scaled_sum(input, x, y, beta=1, alpha=1):
    return alpha * product(x, y) + (beta * input if beta else 0)


def at(x, y):
    return x @ y


def transposes(x, y, **options):
    """Return a row for each way of storing the operands of one product."""

    def stored(shape, transposed):
        return Values(*shape[:-2], *shape[-2:][:: -1 if transposed else 1])

    return [
        Sample(ops.matmul, [stored(x, a), stored(y, b), a, b], product, **options)
        for a in (False, True)
        for b in (False, True)
    ]


SMALL = [
    ((5, 1, 3, 4), (2, 4, 3)),
    ((7, 5), (5, 19)),
    ((5,), (5,)),
    ((5,), (2, 5, 3)),
    ((2, 3, 5), (5,)),
    ((2, 3, 5), (5, 4)),
    ((3, 5), (2, 5, 4)),
    ((2, 1, 3, 5), (3, 5, 4)),
    ((2, 0), (0, 3)),
    ((0, 2, 3), (3, 4)),
]

# Past the kernel's block sizes in each direction, and thin in each direction.
LARGE = [
    ((67, 531), (531, 45)),
    ((301, 9), (9, 611)),
    ((20, 130), (130, 203)),
    ((1, 301), (301, 523)),
    ((3, 301), (301, 77)),
    ((523, 301), (301, 1)),
    ((77, 301), (301, 3)),
    ((5, 4099), (4099, 7)),
    ((6, 33, 47), (6, 47, 35)),
]


SAMPLES = [
    Sample(ops.kron, [Values(2, 3), Values(4)], np.kron, dtypes=INEXACT),
    Sample(ops.cross, [Values(4, 3), Values(3)], np.cross, slack=3),
    Sample(
        ops.vecdot, [X, Values(7)], lambda x, y: (x.conj() * y).sum(-1), dtypes=INEXACT, slack=3
    ),
    Sample(
        ops.baddbmm,
        [Values(2), CUBE, Values(3, 5, 2), 0.5, 2],
        lambda i, x, y, b, a: b * i + a * x @ y,
        slack=3,
    ),
    *(row for x, y in SMALL for row in transposes(x, y, dtypes=("float32", "float64"))),
    *(row for x, y in LARGE for row in transposes(x, y, dtypes=("float32",))),
    Sample(at, [Values(3, 4), Values(4, 5)], product, dtypes=NUMERIC),
    *(
        Sample(linear, [Values(*x), Values(5, 21), bias, activation], affine)
        for x in [(5,), (2, 7, 5)]
        for bias in (None, Values(21))
        for activation in (None, "relu", "gelu")
    ),
    Sample(linear, [Values(3, 5), Values(5, 4), Values(3, 1)], affine),
    Sample(linear, [Values(3, 0), Values(0, 4), Values(4)], affine),
    *(
        Sample(linear, [Values(*x), Values(*w), Values(w[1]), "gelu"], affine, dtypes=FLOATS[:1])
        for x, w in LARGE[:-1:3]
    ),
    Sample(ops.mm, [Values(2, 3, 4), Values(4, 5)], product),
    Sample(ops.bmm, [Values(2, 3, 4), Values(2, 4, 5)], product),
    Sample(ops.mv, [Values(3, 37), Values(37)], product),
    Sample(ops.dot, [Values(37), Values(37)], product, dtypes=NUMERIC),
    Sample(ops.dot, [Values(3, 37), Values(3, 37)], lambda x, y: (x * y).sum(1)),
    *(
        Sample(ops.inner, [Values(*x), Values(*y)], np.inner)
        for x, y in [((), (2, 3)), ((3,), (3,)), ((4, 3), (2, 3)), ((4, 5, 3), (2, 6, 3))]
    ),
    Sample(ops.inner, [Values(1), Values(2, 3)], np.multiply, sized=(0,)),
    Sample(ops.outer, [Values(2, 3), Values(5)], np.outer, dtypes=NUMERIC),
    Sample(ops.addmm, [Values(3, 5), Values(3, 4), Values(4, 5)], scaled_sum),
    Sample(ops.addmm, [Values(5), Values(3, 4), Values(4, 5), 0.5, -2.0], scaled_sum),
    Sample(
        ops.addmm,
        [Given([np.nan], differentiable=False), Values(3, 4), Values(4, 5), 0.0],
        scaled_sum,
    ),
]
