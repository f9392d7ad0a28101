import numpy as np
from sampling import Sample, Values

from sampan.core import ops

X = Values(3, 7)
CUBE = Values(3, 4, 5)


SAMPLES = [
    Sample(
        ops.unfold,
        [CUBE, 1, 2, 2],
        lambda x, *_: np.lib.stride_tricks.sliding_window_view(x, 2, 1)[:, ::2],
    ),
    Sample(
        lambda x: ops.as_strided(x.clone(), [2, 2], [5, 2]),
        [X],
        lambda x: x.ravel()[[[0, 2], [5, 7]]],
    ),
    Sample(
        lambda x: ops.as_strided(x.clone(), [3, 1, 2], [2, 0, 4], 2 * x.dtype.itemsize),
        [X],
        lambda x: x.ravel()[np.array([[[2, 6]], [[4, 8]], [[6, 10]]])],
    ),
    Sample(ops.view, [X, [7, 3]], np.reshape),
    Sample(
        ops.view,
        [Values(3, 2), "int16"],
        lambda x, t: x.astype("float32").view(t),
        dtypes=("float32",),
        returns="int16",
    ),
    Sample(ops.view_as, [X, Values(21, differentiable=False)], lambda x, _: x.ravel()),
]
