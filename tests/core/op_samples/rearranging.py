import numpy as np
from sampling import ALL, Given, Sample, Values

from sampan.core import Tensor, ops

X = Values(2, 3, 5)
RANKS = [Values(), Values(3), Values(2, 3), X]

SAMPLES = [
    *(
        Sample(ops.tile, [X, counts], np.tile, dtypes=ALL)
        for counts in ([2], [3, 1, 2], [2, 1, 2, 1], [1], [0, 2])
    ),
    Sample(ops.tile, [Values(), [3]], np.tile),
    Sample(Tensor.repeat, [X, 2, 1, 3], lambda x, *counts: np.tile(x, counts)),
    Sample(ops.repeat_interleave, [X, 2], np.repeat, dtypes=ALL),
    Sample(ops.repeat_interleave, [X, 3, 1], np.repeat),
    Sample(ops.repeat_interleave, [X, Given([2, 0, 3], "int32"), -2], np.repeat),
    Sample(ops.repeat_interleave, [X, Given([2], "int64"), 0], np.repeat),
    Sample(ops.flip, [X, [0, -1]], np.flip, dtypes=ALL),
    Sample(ops.flip, [Values(0, 2), 0], np.flip),
    Sample(ops.flip, [Values(), []], np.flip),
    Sample(ops.roll, [X, 7], np.roll, dtypes=ALL),
    Sample(ops.roll, [X, [-1, 12], [1, -1]], np.roll),
    Sample(ops.roll, [Values(0, 2), 1, 0], np.roll),
    *(Sample(ops.rot90, [X, k, [2, 1]], np.rot90) for k in range(-1, 3)),
    Sample(ops.diff, [X, 2**40], lambda x, _: x[..., :0]),
    Sample(ops.diff, [X], np.diff, dtypes=ALL),
    Sample(ops.diff, [X, 2, 1, Values(2, 1, 5), Values(2, 2, 5)], np.diff),
    Sample(ops.tensor_split, [X, 3, -1], np.array_split),
    Sample(ops.tensor_split, [X, 3], np.array_split, sized=(0,)),
    Sample(ops.tensor_split, [X, [1, -1, 9], 2], np.array_split),
    Sample(ops.atleast_1d, RANKS, np.atleast_1d),
    Sample(ops.atleast_2d, RANKS, np.atleast_2d),
    Sample(ops.atleast_3d, RANKS, np.atleast_3d),
    Sample(ops.hstack, [[Values(), Values(3)]], np.hstack),
    Sample(ops.hstack, [[Values(2, 1), Values(2, 3)]], np.hstack),
    Sample(ops.vstack, [[Values(3), Values(2, 3)]], np.vstack),
    Sample(ops.dstack, [[Values(2, 3), X]], np.dstack),
]
