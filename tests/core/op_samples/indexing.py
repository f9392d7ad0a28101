import numpy as np
from sampling import ALL, Given, Sample, Values, mask

from sampan.core import ops

X = Values(3, 7)

X_4X5X6 = Values(4, 5, 6)


def assigned(x, index, value):
    x = x * 1
    x[index] = value
    return x


X_3X6X5 = Values(3, 6, 5)


def unstack(x, axis=0):
    return list(np.moveaxis(x, axis, 0))


SAMPLES = [
    Sample(ops.narrow, [X, 1, -4, 2], lambda x, *_: x[:, -4:-2]),
    Sample(ops.crop, [X, [-1, 2], [1, 3]], lambda x, *_: x[1:, 3:5]),
    Sample(ops.nonzero, [Given([[0, 2], [1, 0]])], np.argwhere, dtypes=ALL, returns="int64"),
    Sample(ops.nonzero, [mask(3, 4), True], lambda x, _: np.nonzero(x), returns="int64"),
    Sample(
        ops.slice, [X_4X5X6, [0, -1], [1, -4], [3, 99]], lambda x, *_: x[1:3, :, -4:], dtypes=ALL
    ),
    Sample(ops.strided_slice, [X_4X5X6, [1], [4], [0], [-2]], lambda x, *_: x[:, 4:0:-2]),
    Sample(
        ops.slice_scatter,
        [X_4X5X6, Values(2, 5, 6), [0], [1], [4], [2]],
        lambda x, value, *_: assigned(x, np.s_[1::2], value),
    ),
    Sample(ops.unbind, [X_3X6X5, -2], unstack),
]
