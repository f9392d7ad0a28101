import collections

import numpy as np
from sampling import ALL, FLOATS, Given, Sample, Values, indices, mask

from sampan.core import ops

X = Values(3, 7)


def written(x, index, value):
    x = x.copy()
    x[index] = value
    return x


X_4X3X5 = Values(4, 3, 5)


def gathered_nd(x, index):
    picks = [x[tuple(index[at])] for at in np.ndindex(index.shape[:-1])]
    return np.reshape(picks, index.shape[:-1] + x.shape[index.shape[-1] :])


def selected(x, mask):
    x, mask = np.broadcast_arrays(x, mask)
    return x[mask]


X_4X3 = Values(4, 3)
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
    Sample(
        ops.diagonal_scatter,
        [X, Values(3, differentiable=False), 1],
        lambda x, y, _: written(x, ([0, 1, 2], [1, 2, 3]), y),
    ),
    Sample(
        lambda x: (x * 1).fill_diagonal_(5, wrap=True),
        [Values(4, 2)],
        lambda x: written(x, ([0, 1, 3], [0, 1, 0]), 5),
    ),
    Sample(ops.select_scatter, [X, Values(3), 1, -2], lambda x, y, *_: written(x, np.s_[:, -2], y)),
    Sample(
        ops.masked_scatter, [X, mask(3, 7), Values(30)], lambda x, m, v: written(x, m, v[: m.sum()])
    ),
    Sample(
        ops.shard_index,
        [indices(9, 1, below=20), 20, 3, 1],
        lambda x, *_: np.where(x // 7 == 1, x % 7, -1),
        returns="int64",
    ),
    Sample(ops.gather, [X_4X3X5, indices(7, below=4)], lambda x, i: x[i], dtypes=ALL),
    Sample(ops.gather, [X_4X3X5, indices(below=3, dtype="int32"), 1], np.take),
    Sample(ops.gather, [X_4X3X5, Given([[-1], [2]], "int64"), -1], lambda x, *_: x[..., [4, 2]]),
    Sample(ops.gather, [X_4X3X5, indices(0, below=3), 1], np.take),
    Sample(ops.index_select, [X_4X3X5, indices(7, below=3), 1], np.take, dtypes=ALL),
    *(
        Sample(
            ops.gather_nd,
            [X_4X3X5, indices(*shape, below=3)],
            gathered_nd,
            sized=(1,) * (len(shape) == 1),
        )
        for shape in [(2,), (6, 3), (2, 4, 1), (2, 0), (0, 2)]
    ),
    Sample(
        ops.take_along_axis, [X_4X3X5, indices(4, 7, 5, below=3), 1], np.take_along_axis, dtypes=ALL
    ),
    Sample(ops.take_along_axis, [X_4X3X5, indices(1, 3, 2, below=5), -1], np.take_along_axis),
    Sample(ops.take_along_axis, [Values(1, 3), indices(4, 2, below=3), 1], np.take_along_axis),
    Sample(
        ops.take_along_axis,
        [X_4X3X5, indices(2, 1, 6, below=5), 2, False],
        lambda x, i, *_: np.take_along_axis(x[:2, :1], i, 2),
    ),
    Sample(ops.take_along_axis, [Values(), indices(below=1), 0], lambda x, *_: x),
    Sample(
        ops.index_sample,
        [Values(3, 5), indices(3, 7, below=5)],
        lambda x, i: np.take_along_axis(x, i, 1),
    ),
    Sample(
        ops.multiplex,
        [[Values(5, 2), Values(5, 2)], indices(5, 1, below=2)],
        lambda x, i: np.where(i, x[1], x[0]),
    ),
    Sample(ops.take, [X_4X3X5, Given([[-60, 59]], "int32")], np.take),
    *(
        Sample(ops.take, [X_4X3X5, Given([-61, -1, 7, 99], "int64")], np.take, {"mode": mode})
        for mode in ("wrap", "clip")
    ),
    Sample(ops.masked_select, [X_4X3X5, mask(4, 3, 5)], selected, dtypes=ALL),
    Sample(ops.masked_select, [Values(3, 1), mask(2, 1, 5)], selected),
    Sample(ops.masked_select, [Values(), Given(False, "bool")], selected),
    Sample(edited, [X_4X3, Given([2, 0], "int64"), Values(2, 3)], edited_reference),
    *(
        Sample(ops.scatter, [X_4X3, index, updates, overwrite], scattered)
        for overwrite in (True, False)
        for index, updates in [
            (Given([2, 0, 2, -1], "int64"), Values(4, 3)),
            (indices(2, 1, below=4, dtype="int32"), Values(5, 3)),
            (indices(below=4), Values(3)),
            (indices(0, below=4), Values(0, 3)),
        ]
    ),
    Sample(ops.scatter_nd_add, [X_4X3, indices(2, 5, 2, below=3), Values(2, 5)], added_nd),
    Sample(ops.scatter_nd_add, [X_4X3, indices(6, 1, below=4), Values(6, 3)], added_nd),
    Sample(ops.scatter_nd_add, [X_4X3, indices(2, 0, below=4), Values(2, 4, 3)], added_nd),
    Sample(
        ops.scatter_nd,
        [indices(6, 1, below=4), Values(6, 3), [4, 3]],
        lambda i, u, shape: added_nd(np.zeros(shape), i, u),
    ),
    Sample(ops.index_add, [X_4X3, indices(5, below=3), 1, Values(4, 5), 2], index_added),
    Sample(
        ops.index_fill,
        [X_4X3, Given([2, 0], "int64"), 1, 7],
        lambda x, *_: np.where([1, 0, 1], 7, x),
        dtypes=ALL,
    ),
    *(
        Sample(
            ops.put_along_axis,
            [X_4X3, indices(4, 4, below=3), Values(4, 4), 1, reduce, include_self],
            put_along_rows,
            dtypes=(*FLOATS, "int64") if reduce != "mean" else FLOATS,
        )
        for reduce in REDUCTIONS
        for include_self in (True, False)
    ),
    Sample(ops.put_along_axis, [X_4X3, indices(1, 2, below=3), 7, 1], put_along_rows, dtypes=ALL),
    Sample(
        ops.put_along_axis, [X_4X3, indices(1, 4, below=3), Values(4, 1), 1, "mul"], put_along_rows
    ),
    Sample(
        ops.put_along_axis,
        [X_4X3, indices(2, 2, below=3), Values(3, 5), 1, "add", True, False],
        put_along_rows,
    ),
]
