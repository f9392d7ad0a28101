import numpy as np
from sampling import REAL, Given, Sample, Values, indices, positive

from sampan.core import ops

X = Values(4, 6, 7)


def indexing(function, args, reference, returns="int64", dtypes=REAL):
    return Sample(function, args, reference, dtypes=dtypes, returns=returns, differentiable=False)


WIDE = ("float32", "float64")
X_3X7 = Values(3, 7)
GAPPY = Given([[3, np.nan, 1, 2], [4, 0.5, 7, 6]], differentiable=False)
TIES = Given([[1, 2, 2, 1, 3], [5, 5, 4, 6, 6]], differentiable=False)
PAIR = [None, "int64"]


def row(function, args, reference, **settings):
    return Sample(function, args, reference, **{"dtypes": WIDE, **settings})


SAMPLES = [
    indexing(ops.unique, [X], np.unique, None),
    indexing(ops.unique, [Values(30), True, True, True], np.unique, [None, *["int64"] * 3]),
    indexing(
        ops.unique,
        [Given([[2, 1, 2], [0, 5, 0]]), False, True, True, 1, "int32"],
        lambda *_: ([[1, 2], [5, 0]], [1, 0, 1], [1, 2]),
        [None, "int32", "int32"],
    ),
    indexing(ops.unique, [Values(0, 2)], np.unique, None),
    indexing(
        ops.bincount,
        [Given([3, 1, 3])],
        lambda _: np.array([0, 1, 0, 2]),
        dtypes=("int32", "uint8"),
    ),
    indexing(ops.bincount, [Values(0), None, 2], lambda *_: np.zeros(2), dtypes=("int64",)),
    Sample(
        ops.bincount,
        [indices(9, below=4), Values(9, differentiable=False), 6],
        lambda x, weights, n: weights @ np.eye(n)[x],
        dtypes=("float32", "float64"),
    ),
    *(
        row(
            ops.quantile,
            [X_3X7, [0.3, 0.8], 1, True, how],
            lambda x, q, a, k, how: np.quantile(x, q, a, keepdims=k, method=how),
        )
        for how in ("linear", "lower", "higher", "midpoint", "nearest")
    ),
    row(ops.quantile, [GAPPY, 0.4, 1], np.quantile),
    row(ops.nanquantile, [GAPPY, 0.4], np.nanquantile),
    row(ops.nanmedian, [GAPPY, 1], np.nanmedian),
    row(ops.nanmedian, [GAPPY, 1, False, "min"], lambda *_: ([2, 4], [3, 0]), returns=PAIR),
    row(ops.mode, [TIES], lambda x: ([1, 5], [3, 1]), returns=PAIR),
    row(ops.histogram, [X_3X7, 5], lambda x, n: np.histogram(x, n)[0], returns="int64"),
    row(
        ops.histogram_bin_edges,
        [X_3X7, 4, -1, 1],
        lambda *_: np.linspace(-1, 1, 5),
        returns="float32",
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
