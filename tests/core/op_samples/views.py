import numpy as np
from sampling import ALL, Sample, Values

from sampan.core import ops

X = Values(2, 3, 1, 5)

SAMPLES = [
    Sample(ops.reshape, [X, [5, -1]], np.reshape, dtypes=ALL),
    Sample(ops.reshape, [X, [0, 0, -1]], lambda x, _: x.reshape(2, 3, 5)),
    Sample(ops.reshape, [Values(4, 6), [2, 2, 3, 2]], np.reshape),
    Sample(ops.reshape, [Values(3, 0), [0, 7]], np.reshape),
    Sample(ops.reshape, [Values(1), []], np.reshape),
    Sample(ops.flatten, [X], np.ravel),
    Sample(ops.flatten, [X, 1, 2], lambda x, *_: x.reshape(2, 3, 5)),
    Sample(ops.flatten, [Values()], np.ravel),
    Sample(ops.squeeze, [X], np.squeeze),
    Sample(ops.squeeze, [X, [0, -2]], lambda x, _: x.squeeze(2), sized=[0]),
    Sample(ops.unsqueeze, [X, -1], np.expand_dims),
    Sample(ops.unsqueeze, [Values(3, 2), [0, 2]], np.expand_dims),
    Sample(ops.transpose, [X, [3, 0, 2, 1]], np.transpose, dtypes=ALL),
    Sample(ops.transpose, [X, 0, -1], np.swapaxes),
    Sample(ops.swapaxes, [X, 1, 3], np.swapaxes),
    Sample(ops.moveaxis, [X, [0, 1], [-1, 0]], np.moveaxis),
    Sample(ops.t, [Values(3, 4)], np.transpose),
]
