import numpy as np
from sampling import ALL, INEXACT, Sample, Values

from sampan.core import ops
from sampan.core.ops.shape import sum_like

X = Values(3, 1)


def broadcast_zeros(*shapes):
    return ops.zeros(ops.broadcast_shape(*shapes), "int8")


SAMPLES = [
    Sample(broadcast_zeros, [[2, 1, 0], [3, 1]], lambda *_: np.zeros((2, 3, 0)), dtypes=("int8",)),
    Sample(ops.expand, [X, [2, -1, 5]], lambda x, _: np.broadcast_to(x, (2, 3, 5)), dtypes=ALL),
    Sample(ops.expand, [X, [3, 0]], np.broadcast_to),
    Sample(ops.broadcast_to, [Values(), [4, 2]], np.broadcast_to),
    Sample(ops.expand_as, [X, Values(2, 3, 4)], lambda x, y: np.broadcast_to(x, y.shape)),
    Sample(ops.broadcast_tensors, [[X, Values(4)]], lambda xs: np.broadcast_arrays(*xs)),
    Sample(sum_like, [Values(4, 3, 9), X], lambda x, _: x.sum((0, 2))[:, None], dtypes=INEXACT),
]
