import numpy as np
from sampling import ALL, INEXACT, Sample, Values, indices

from sampan.core import ops
from sampan.core.ops.shape import sum_like
from sampan.core.ops.sizes import scale_size

X = Values(3, 1)


def broadcast_zeros(*shapes):
    return ops.zeros(ops.broadcast_shape(*shapes), "int8")


X_3X5 = Values(3, 5)


def like(function, args, expected, returns=None):
    return Sample(function, args, lambda *_: np.array(expected), dtypes=ALL, returns=returns)


X_2X3X1X5 = Values(2, 3, 1, 5)


SAMPLES = [
    Sample(ops.unflatten, [Values(3, 8), 1, [2, -1]], lambda x, *_: x.reshape(3, 2, 4)),
    Sample(broadcast_zeros, [[2, 1, 0], [3, 1]], lambda *_: np.zeros((2, 3, 0)), dtypes=("int8",)),
    Sample(ops.expand, [X, [2, -1, 5]], lambda x, _: np.broadcast_to(x, (2, 3, 5)), dtypes=ALL),
    Sample(ops.expand, [X, [3, 0]], np.broadcast_to),
    Sample(ops.broadcast_to, [Values(), [4, 2]], np.broadcast_to),
    Sample(ops.expand_as, [X, Values(2, 3, 4)], lambda x, y: np.broadcast_to(x, y.shape)),
    Sample(ops.broadcast_tensors, [[X, Values(4)]], lambda xs: np.broadcast_arrays(*xs)),
    Sample(sum_like, [Values(4, 3, 9), X], lambda x, _: x.sum((0, 2))[:, None], dtypes=INEXACT),
    like(ops.shape, [X_3X5], [3, 5], "int64"),
    like(ops.shape, [Values()], [], "int64"),
    like(ops.numel, [X_3X5], 15, "int64"),
    like(ops.rank, [X_3X5], 2, "int32"),
    Sample(ops.reshape, [X_2X3X1X5, [5, -1]], np.reshape, dtypes=ALL),
    Sample(ops.reshape, [X_2X3X1X5, [0, 0, -1]], lambda x, _: x.reshape(2, 3, 5)),
    Sample(ops.reshape, [Values(4, 6), [2, 2, 3, 2]], np.reshape),
    Sample(ops.reshape, [Values(3, 0), [0, 7]], np.reshape),
    Sample(ops.reshape, [Values(1), []], np.reshape),
    Sample(ops.flatten, [X_2X3X1X5], np.ravel),
    Sample(ops.flatten, [X_2X3X1X5, 1, 2], lambda x, *_: x.reshape(2, 3, 5)),
    Sample(ops.flatten, [Values()], np.ravel),
    Sample(ops.squeeze, [X_2X3X1X5], np.squeeze),
    Sample(ops.squeeze, [X_2X3X1X5, [0, -2]], lambda x, _: x.squeeze(2), sized=[0]),
    Sample(ops.unsqueeze, [X_2X3X1X5, -1], np.expand_dims),
    Sample(ops.unsqueeze, [Values(3, 2), [0, 2]], np.expand_dims),
    Sample(ops.transpose, [X_2X3X1X5, [3, 0, 2, 1]], np.transpose, dtypes=ALL),
    Sample(ops.transpose, [X_2X3X1X5, 0, -1], np.swapaxes),
    Sample(ops.swapaxes, [X_2X3X1X5, 1, 3], np.swapaxes),
    Sample(ops.moveaxis, [X_2X3X1X5, [0, 1], [-1, 0]], np.moveaxis),
    Sample(ops.t, [Values(3, 4)], np.transpose),
    Sample(
        scale_size, [indices(5, below=99), 0.7], lambda n, f: np.trunc(n * f), dtypes=("int64",)
    ),
]
