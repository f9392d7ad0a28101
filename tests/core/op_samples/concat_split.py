import numpy as np
from sampling import ALL, Sample, Values

from sampan.core import ops

X = Values(3, 7)
CUBE = Values(3, 4, 5)

X_3X6X5 = Values(3, 6, 5)


def unstack(x, axis=0):
    return list(np.moveaxis(x, axis, 0))


X_2X3X5 = Values(2, 3, 5)
RANKS = [Values(), Values(3), Values(2, 3), X_2X3X5]


SAMPLES = [
    Sample(ops.column_stack, [[X, Values(3)]], np.column_stack),
    Sample(ops.vsplit, [CUBE, [1]], np.vsplit, sized=(0,)),
    Sample(ops.hsplit, [CUBE, 2], np.hsplit),
    Sample(ops.dsplit, [CUBE, [2, 3]], np.dsplit),
    Sample(ops.concat, [[X_3X6X5, Values(3, 1, 5), X_3X6X5], 1], np.concatenate, dtypes=ALL),
    Sample(ops.concat, [[Values(90, 401), Values(90, 7)], -1], np.concatenate),
    Sample(ops.concat, [[Values(2, 0), Values(2, 3)], 1], np.concatenate),
    Sample(ops.concat, [[Values(0), Values(2, 3)]], lambda parts: parts[1], sized=(0,)),
    Sample(ops.stack, [[X_3X6X5, X_3X6X5], -2], np.stack, dtypes=ALL),
    Sample(ops.stack, [[Values(), Values()]], np.stack),
    Sample(ops.split, [X_3X6X5, 3, 1], np.split, dtypes=ALL),
    Sample(ops.split, [X_3X6X5, [1, -1, 0, 2], -1], lambda x, *_: np.split(x, [1, 3, 3], -1)),
    Sample(ops.chunk, [X_3X6X5, 2, 1], np.split),
    Sample(ops.unstack, [X_3X6X5, 2], unstack),
    Sample(ops.tensor_split, [X_2X3X5, 3, -1], np.array_split),
    Sample(ops.tensor_split, [X_2X3X5, 3], np.array_split, sized=(0,)),
    Sample(ops.tensor_split, [X_2X3X5, [1, -1, 9], 2], np.array_split),
    Sample(ops.atleast_1d, RANKS, np.atleast_1d),
    Sample(ops.atleast_2d, RANKS, np.atleast_2d),
    Sample(ops.atleast_3d, RANKS, np.atleast_3d),
    Sample(ops.hstack, [[Values(), Values(3)]], np.hstack),
    Sample(ops.hstack, [[Values(2, 1), Values(2, 3)]], np.hstack),
    Sample(ops.vstack, [[Values(3), Values(2, 3)]], np.vstack),
    Sample(ops.dstack, [[Values(2, 3), X_2X3X5]], np.dstack),
]
