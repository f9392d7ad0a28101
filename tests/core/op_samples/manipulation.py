import itertools

import numpy as np
from sampling import ALL, Given, Sample, Values
from scipy import linalg

from sampan.core import Tensor, ops
from sampan.core.ops.manipulation import differentiable_diag_embed

X = Values(3, 7)


def embedded(x, offset, *axes):
    return np.moveaxis(np.stack([np.diag(row, offset) for row in x]), [1, 2], axes)


X_2X3X5 = Values(2, 3, 5)


SAMPLES = [
    Sample(ops.vander, [Values(5), 4], np.vander),
    Sample(ops.block_diag, [[X, Values(2)]], lambda blocks: linalg.block_diag(*blocks), sized=(1,)),
    Sample(
        ops.cartesian_prod, [[Values(2), Values(3)]], lambda x: np.array([*itertools.product(*x)])
    ),
    Sample(
        ops.combinations,
        [Values(4), 3],
        lambda x, r: np.array([*itertools.combinations(x, r)]),
        sized=(0,),
    ),
    Sample(ops.diag_embed, [X, -2, 2, 0], embedded, differentiable=False),
    Sample(differentiable_diag_embed, [X, -2, 2, 0], embedded),
    *(
        Sample(ops.tile, [X_2X3X5, counts], np.tile, dtypes=ALL)
        for counts in ([2], [3, 1, 2], [2, 1, 2, 1], [1], [0, 2])
    ),
    Sample(ops.tile, [Values(), [3]], np.tile),
    Sample(Tensor.repeat, [X_2X3X5, 2, 1, 3], lambda x, *counts: np.tile(x, counts)),
    Sample(ops.repeat_interleave, [X_2X3X5, 2], np.repeat, dtypes=ALL),
    Sample(ops.repeat_interleave, [X_2X3X5, 3, 1], np.repeat),
    Sample(ops.repeat_interleave, [X_2X3X5, Given([2, 0, 3], "int32"), -2], np.repeat),
    Sample(ops.repeat_interleave, [X_2X3X5, Given([2], "int64"), 0], np.repeat),
    Sample(ops.flip, [X_2X3X5, [0, -1]], np.flip, dtypes=ALL),
    Sample(ops.flip, [Values(0, 2), 0], np.flip),
    Sample(ops.flip, [Values(), []], np.flip),
    Sample(ops.roll, [X_2X3X5, 7], np.roll, dtypes=ALL),
    Sample(ops.roll, [X_2X3X5, [-1, 12], [1, -1]], np.roll),
    Sample(ops.roll, [Values(0, 2), 1, 0], np.roll),
    Sample(ops.rot90, [Values(9, 11), 1, [0, 1]], np.rot90),
    *(Sample(ops.rot90, [X_2X3X5, k, [2, 1]], np.rot90) for k in range(-1, 3)),
    Sample(ops.diff, [X_2X3X5, 2**40], lambda x, _: x[..., :0]),
    Sample(ops.diff, [X_2X3X5], np.diff, dtypes=ALL),
    Sample(ops.diff, [X_2X3X5, 2, 1, Values(2, 1, 5), Values(2, 2, 5)], np.diff),
]
