import numpy as np
from sampling import ALL, INEXACT, INTEGERS, REAL, Given, Sample, Values
from scipy import special

from sampan.core import ops
from sampan.core.dtypes import as_dtype

CUBE = Values(3, 4, 5)


def total_dtype(dtype):
    return dtype if dtype in INEXACT else "int64"


def real_part(dtype):
    return as_dtype(dtype).real.label


def row(function, reference, x, axis=None, keepdim=False, **options):
    def expected(x, **_):
        return reference(x, axis=axis, keepdims=keepdim)

    return Sample(function, [x], expected, {"axis": axis, "keepdim": keepdim}, **options)


REDUCTIONS = [
    (ops.sum, np.sum, {"dtypes": ALL, "returns": total_dtype}),
    (ops.mean, np.mean, {"dtypes": INEXACT}),
    (ops.prod, np.prod, {"dtypes": INEXACT}),
    (ops.max, np.max, {"dtypes": REAL}),
    (ops.min, np.min, {"dtypes": REAL}),
    (ops.all, np.all, {"dtypes": ALL, "returns": "bool"}),
    (ops.any, np.any, {"dtypes": ALL, "returns": "bool"}),
    (ops.count_nonzero, np.count_nonzero, {"dtypes": ALL, "returns": "int64"}),
    (ops.logsumexp, special.logsumexp, {}),
    (ops.var, lambda x, **o: np.var(x, ddof=1, **o), {"dtypes": INEXACT, "returns": real_part}),
    (ops.std, lambda x, **o: np.std(x, ddof=1, **o), {}),
]
# Dense and stacked pieces, several of each, several strips, threads, and three passes.
KERNEL_PATHS = [
    ((70001,), None),
    ((3, 4999), 1),
    ((23003, 3), 1),
    ((523, 131), 0),
    ((523, 3), 0),
    ((2, 9, 2053), 1),
    ((3, 1, 4, 2, 5, 3, 7), (0, 3, 6)),
    ((4, 1, 5), 1),
]
WITH_NAN = Given([[np.nan, 1, 2], [3, np.nan, 5], [6, 7, 8]])
# No zeros, then one, two and three.
WITH_ZEROS = Given([[2, 3, -1, 0.5], [2, 0, 3, -1], [0, 2, 0, 3], [0, 2, 0, 0]])


SAMPLES = [
    Sample(ops.all, [Values(9, 2), 1], np.all, dtypes=("bool",)),
    Sample(
        ops.reduce_as,
        [CUBE, Values(4, 1, differentiable=False)],
        lambda x, _: x.sum((0, 2))[:, None],
        slack=3,
    ),
    *(
        row(function, reference, Values(2, 3, 5), axis, keepdim, **options)
        for function, reference, options in REDUCTIONS
        for axis, keepdim in [(None, False), (-1, True), ((2, 0), False)]
    ),
    *(
        row(function, reference, Values(*shape, low=-1), axis, dtypes=("float32",))
        for function, reference in [(ops.mean, np.mean), (ops.max, np.max)]
        for shape, axis in KERNEL_PATHS
    ),
    *(row(f, reference, Values()) for f, reference in [(ops.sum, np.sum), (ops.min, np.min)]),
    *(row(ops.sum, np.sum, Values(0, 3), axis) for axis in (0, 1)),
    Sample(ops.mean, [Values(0, 3), 0], lambda *_: np.full(3, np.nan), differentiable=False),
    Sample(ops.mean, [Given([-3, -4])], lambda _: -3, dtypes=INTEGERS[:2]),
    Sample(ops.mean, [Values(9)], np.mean, dtypes=("bool",), returns="float32"),
    Sample(
        ops.sum,
        [Values(9), None, "int32"],
        lambda x, *_: np.trunc(x).sum(),
        returns="int32",
        differentiable=False,
    ),
    Sample(ops.var, [Values(4, 5), 1, False], lambda x, *_: x.var(1)),
    Sample(ops.logsumexp, [Values(0, 3), 0], lambda *_: np.full(3, -np.inf), differentiable=False),
    row(
        ops.logsumexp,
        special.logsumexp,
        Given([[-np.inf] * 2, [1e3, 1e3], [np.inf, 0]]),
        1,
        differentiable=False,
    ),
    *(
        row(function, reference, WITH_NAN, axis, differentiable=False)
        for function, reference in [(ops.max, np.max), (ops.min, np.min)]
        for axis in (0, 1)
    ),
    row(ops.nansum, np.nansum, WITH_NAN, 1),
    row(ops.nanmean, np.nanmean, WITH_NAN, 0),
    row(ops.prod, np.prod, WITH_ZEROS, 1),
]
