import collections

import numpy as np
from sampling import ALL, FLOATS, Given, Sample, Values, indices

from sampan.core import ops

X = Values(4, 3)
REDUCTIONS = {
    "assign": lambda values: values[-1],
    "add": np.sum,
    "mul": np.prod,
    "mean": np.mean,
    "amax": np.max,
    "amin": np.min,
}


def scattered(x, index, updates, overwrite=True):
    x[index] = 0
    for row, update in zip(index.ravel(), updates.reshape(-1, 3), strict=False):
        x[row] = update if overwrite else x[row] + update
    return x


def added_nd(x, index, updates):
    for at in np.ndindex(index.shape[:-1]):
        x[tuple(index[at])] += updates[at]
    return x


def index_added(x, index, axis, value, alpha):
    return x + alpha * value @ np.eye(x.shape[axis])[index]


def put_along_rows(x, index, values, axis, reduce="assign", include_self=True, broadcast=True):
    if broadcast:
        index, values, _ = np.broadcast_arrays(index, values, x[:, :1])
    written = collections.defaultdict(list)
    for row, column in np.ndindex(index.shape):
        written[row, index[row, column]].append(values[row, column])
    for at, group in written.items():
        x[at] = REDUCTIONS[reduce]([x[at], *group] if include_self else group)
    return x


def edited(x, index, updates):
    x = x.clone()
    x.scatter_(index, updates).index_add_(index, 0, updates).index_fill_(index[:1], 1, 7)
    x.put_along_axis_(index.reshape([1, -1]), 2, 1, "mul").masked_fill_(x > 6, 0)
    return x


def edited_reference(x, index, updates):
    x[index] = 2 * updates
    x[:, index[0]] = 7
    x[:, index] *= 2
    return np.where(x > 6, 0, x)


SAMPLES = [
    Sample(edited, [X, Given([2, 0], "int64"), Values(2, 3)], edited_reference),
    *(
        Sample(ops.scatter, [X, index, updates, overwrite], scattered)
        for overwrite in (True, False)
        for index, updates in [
            (Given([2, 0, 2, -1], "int64"), Values(4, 3)),
            (indices(2, 1, below=4, dtype="int32"), Values(5, 3)),
            (indices(below=4), Values(3)),
            (indices(0, below=4), Values(0, 3)),
        ]
    ),
    Sample(ops.scatter_nd_add, [X, indices(2, 5, 2, below=3), Values(2, 5)], added_nd),
    Sample(ops.scatter_nd_add, [X, indices(6, 1, below=4), Values(6, 3)], added_nd),
    Sample(ops.scatter_nd_add, [X, indices(2, 0, below=4), Values(2, 4, 3)], added_nd),
    Sample(
        ops.scatter_nd,
        [indices(6, 1, below=4), Values(6, 3), [4, 3]],
        lambda i, u, shape: added_nd(np.zeros(shape), i, u),
    ),
    Sample(ops.index_add, [X, indices(5, below=3), 1, Values(4, 5), 2], index_added),
    Sample(
        ops.index_fill,
        [X, Given([2, 0], "int64"), 1, 7],
        lambda x, *_: np.where([1, 0, 1], 7, x),
        dtypes=ALL,
    ),
    *(
        Sample(
            ops.put_along_axis,
            [X, indices(4, 4, below=3), Values(4, 4), 1, reduce, include_self],
            put_along_rows,
            dtypes=(*FLOATS, "int64") if reduce != "mean" else FLOATS,
        )
        for reduce in REDUCTIONS
        for include_self in (True, False)
    ),
    Sample(ops.put_along_axis, [X, indices(1, 2, below=3), 7, 1], put_along_rows, dtypes=ALL),
    Sample(ops.put_along_axis, [X, indices(1, 4, below=3), Values(4, 1), 1, "mul"], put_along_rows),
    Sample(
        ops.put_along_axis,
        [X, indices(2, 2, below=3), Values(3, 5), 1, "add", True, False],
        put_along_rows,
    ),
]
