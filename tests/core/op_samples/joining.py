import numpy as np
from sampling import ALL, Sample, Values

from sampan.core import ops

X = Values(3, 6, 5)


def unstack(x, axis=0):
    return list(np.moveaxis(x, axis, 0))


SAMPLES = [
    Sample(ops.concat, [[X, Values(3, 1, 5), X], 1], np.concatenate, dtypes=ALL),
    Sample(ops.concat, [[Values(90, 401), Values(90, 7)], -1], np.concatenate),
    Sample(ops.concat, [[Values(2, 0), Values(2, 3)], 1], np.concatenate),
    Sample(ops.concat, [[Values(0), Values(2, 3)]], lambda parts: parts[1], sized=(0,)),
    Sample(ops.stack, [[X, X], -2], np.stack, dtypes=ALL),
    Sample(ops.stack, [[Values(), Values()]], np.stack),
    Sample(ops.split, [X, 3, 1], np.split, dtypes=ALL),
    Sample(ops.split, [X, [1, -1, 0, 2], -1], lambda x, *_: np.split(x, [1, 3, 3], -1)),
    Sample(ops.chunk, [X, 2, 1], np.split),
    Sample(ops.unstack, [X, 2], unstack),
    Sample(ops.unbind, [X, -2], unstack),
]
