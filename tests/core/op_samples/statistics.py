import numpy as np
from sampling import Given, Sample, Values, positive
from scipy import integrate

from sampan.core import ops

WIDE, X = ("float32", "float64"), Values(3, 7)
GAPPY = Given([[3, np.nan, 1, 2], [4, 0.5, 7, 6]], differentiable=False)
TIES = Given([[1, 2, 2, 1, 3], [5, 5, 4, 6, 6]], differentiable=False)
PAIR = [None, "int64"]


def row(function, args, reference, **settings):
    return Sample(function, args, reference, **{"dtypes": WIDE, **settings})


SAMPLES = [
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
    *(
        row(
            ops.quantile,
            [X, [0.3, 0.8], 1, True, how],
            lambda x, q, a, k, how: np.quantile(x, q, a, keepdims=k, method=how),
        )
        for how in ("linear", "lower", "higher", "midpoint", "nearest")
    ),
    row(ops.quantile, [GAPPY, 0.4, 1], np.quantile),
    row(ops.nanquantile, [GAPPY, 0.4], np.nanquantile),
    row(ops.nanmedian, [GAPPY, 1], np.nanmedian),
    row(ops.nanmedian, [GAPPY, 1, False, "min"], lambda *_: ([2, 4], [3, 0]), returns=PAIR),
    row(ops.mode, [TIES], lambda x: ([1, 5], [3, 1]), returns=PAIR),
    row(ops.histogram, [X, 5], lambda x, n: np.histogram(x, n)[0], returns="int64"),
    row(
        ops.histogram_bin_edges, [X, 4, -1, 1], lambda *_: np.linspace(-1, 1, 5), returns="float32"
    ),
    row(
        lambda x, w: ops.histogramdd(x, [2, 3], None, True, w)[0],
        [Values(30, 2), positive(30)],
        lambda x, w: np.histogramdd(x, [2, 3], None, True, w)[0],
        differentiable=False,
    ),
    row(ops.isin, [TIES, Given([2, 6])], np.isin, returns="bool"),
    row(
        ops.unique_consecutive,
        [Given([1, 1, 2, 1], differentiable=False), True, True],
        lambda *_: ([1, 2, 1], [0, 0, 1, 2], [2, 1, 1]),
        returns=[None, "int64", "int64"],
    ),
]
