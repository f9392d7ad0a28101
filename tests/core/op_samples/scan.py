import numpy as np
from sampling import ALL, INEXACT, NUMERIC, Given, Sample, Values
from scipy import integrate

from sampan.core import ops


def total_dtype(dtype):
    return dtype if dtype in INEXACT else "int64"


# No zeros, then one, two and three.
WITH_ZEROS = Given([[2, 3, -1, 0.5], [2, 0, 3, -1], [0, 2, 0, 3], [0, 2, 0, 0]])
WIDE = ("float32", "float64")
X = Values(3, 7)
TIES = Given([[1, 2, 2, 1, 3], [5, 5, 4, 6, 6]], differentiable=False)
PAIR = [None, "int64"]


def row(function, args, reference, **settings):
    return Sample(function, args, reference, **{"dtypes": WIDE, **settings})


SAMPLES = [
    Sample(ops.cumprod, [WITH_ZEROS, 1], np.cumprod),
    *(
        each
        for shape, axis in [((3, 4), 0), ((3, 4), -1), ((2, 3), None), ((0, 3), 0)]
        for each in (
            Sample(ops.cumsum, [Values(*shape), axis], np.cumsum, dtypes=ALL, returns=total_dtype),
            Sample(ops.cumprod, [Values(*shape), axis], np.cumprod, dtypes=NUMERIC),
        )
    ),
    Sample(ops.cumsum, [Values(), 0], lambda x, _: x),
    row(
        ops.cummax,
        [TIES, 1],
        lambda x, a: (np.maximum.accumulate(x, a), [[0, 1, 2, 2, 4], [0, 1, 1, 3, 4]]),
        returns=PAIR,
    ),
    row(
        ops.cummin, [Given([3, 1, 2, 0.5])], lambda x: (x[[0, 1, 1, 3]], [0, 1, 1, 3]), returns=PAIR
    ),
    row(ops.logcumsumexp, [X, 0], lambda x, a: np.log(np.exp(x).cumsum(a))),
    row(ops.trapezoid, [X, Values(7)], integrate.trapezoid),
    row(
        ops.cumulative_trapezoid, [X], integrate.cumulative_trapezoid, kwargs={"dx": 0.5, "axis": 0}
    ),
]
