import numpy as np
from sampling import REAL, Given, Sample, Values

from sampan.core import ops

X = Values(4, 6, 7)
WITH_NAN = Given([1, np.nan, 3, -np.inf, 3, np.nan])
PAIR = [None, "int64"]


def order(x, axis=-1, descending=False):
    def sort_line(line):
        key = [(np.isnan(value), np.nan_to_num(value)) for value in line.tolist()]
        return sorted(range(len(line)), key=key.__getitem__, reverse=descending)

    return np.apply_along_axis(sort_line, axis, x)


def picked(x, at, axis=-1, descending=False):
    index = order(x, axis, descending).take(at, axis)
    return np.take_along_axis(x, index, axis), index


def top(x, k, axis=-1, largest=True):
    return picked(x, range(k), axis, largest)


def kth(x, k, axis=-1, keepdim=False):
    return [each if keepdim else each.squeeze(axis) for each in picked(x, [k - 1], axis)]


def reduced(reference):
    return lambda x, axis=None, keepdim=False, *_: reference(x, axis, keepdims=keepdim)


def slots(sequence, values, out_int32=False, right=False):
    before = np.less_equal if right else np.less
    return before(sequence[..., None, :], values[..., None]).sum(-1)


def indexing(function, args, reference, returns="int64", dtypes=REAL):
    return Sample(function, args, reference, dtypes=dtypes, returns=returns, differentiable=False)


SAMPLES = [
    *(
        indexing(function, args, reduced(reference))
        for function, reference in [(ops.argmax, np.argmax), (ops.argmin, np.argmin)]
        for args in ([X], [X, 1], [X, -1, True], [X, None, True], [Values()], [Values(0, 3), 1])
    ),
    indexing(ops.argmax, [X, 0, False, "int32"], reduced(np.argmax), "int32"),
    *(indexing(ops.argsort, args, order) for args in ([X], [X, 0, True], [X, 1])),
    indexing(ops.argsort, [WITH_NAN, 0, True], order, dtypes=("float32",)),
    Sample(ops.sort, [X, 1], np.sort, dtypes=REAL),
    Sample(ops.sort, [X, -1, True], lambda x, *_: np.sort(x)[..., ::-1], dtypes=REAL),
    Sample(ops.sort, [Values(2, 0)], np.sort),
    Sample(ops.sort, [Values()], np.copy),
    *(
        Sample(ops.topk, args, top, dtypes=REAL, returns=PAIR)
        for args in ([X, 3], [X, 1, 0], [X, 6, 1, False], [X, 2, -1, False])
    ),
    *(
        indexing(ops.topk, [WITH_NAN, k, 0, largest], top, PAIR, ("float32",))
        for k in range(1, 7)
        for largest in (True, False)
    ),
    Sample(ops.topk, [Values(), 1], lambda x, _: (x, 0), returns=PAIR),
    Sample(ops.topk, [Values(0, 3), 2], lambda x, _: (x[:, :2], x[:, :2]), returns=PAIR),
    Sample(ops.kthvalue, [X, 3], kth, dtypes=REAL, returns=PAIR),
    Sample(ops.kthvalue, [X, 4, 0, True], kth, returns=PAIR),
    *(
        Sample(
            ops.median,
            args,
            reduced(np.median),
            dtypes=REAL,
            returns=lambda dtype: dtype if dtype == "float64" else "float32",
        )
        for args in ([X], [X, 1], [X, -1, True], [Values()])
    ),
    Sample(ops.median, [X, 1, False, "min"], lambda x, *_: kth(x, 3, 1), returns=PAIR),
    indexing(ops.median, [WITH_NAN], np.median, None, ("float32",)),
    indexing(ops.searchsorted, [Given([-1, 0, 0, 1]), X], slots, dtypes=("float32", "int32")),
    indexing(ops.searchsorted, [Given([[0, 1], [1, 1]]), Values(2, 9), True, True], slots, "int32"),
    indexing(ops.bucketize, [X, Given([0, 1, 1])], lambda x, bounds: slots(bounds, x)),
]
