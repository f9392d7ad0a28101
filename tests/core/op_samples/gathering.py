import numpy as np
from sampling import ALL, Given, Sample, Values, indices, mask

from sampan.core import ops

X = Values(4, 3, 5)


def gathered_nd(x, index):
    picks = [x[tuple(index[at])] for at in np.ndindex(index.shape[:-1])]
    return np.reshape(picks, index.shape[:-1] + x.shape[index.shape[-1] :])


def selected(x, mask):
    x, mask = np.broadcast_arrays(x, mask)
    return x[mask]


SAMPLES = [
    Sample(ops.gather, [X, indices(7, below=4)], lambda x, i: x[i], dtypes=ALL),
    Sample(ops.gather, [X, indices(below=3, dtype="int32"), 1], np.take),
    Sample(ops.gather, [X, Given([[-1], [2]], "int64"), -1], lambda x, *_: x[..., [4, 2]]),
    Sample(ops.gather, [X, indices(0, below=3), 1], np.take),
    Sample(ops.index_select, [X, indices(7, below=3), 1], np.take, dtypes=ALL),
    *(
        Sample(
            ops.gather_nd,
            [X, indices(*shape, below=3)],
            gathered_nd,
            sized=(1,) * (len(shape) == 1),
        )
        for shape in [(2,), (6, 3), (2, 4, 1), (2, 0), (0, 2)]
    ),
    Sample(ops.take_along_axis, [X, indices(4, 7, 5, below=3), 1], np.take_along_axis, dtypes=ALL),
    Sample(ops.take_along_axis, [X, indices(1, 3, 2, below=5), -1], np.take_along_axis),
    Sample(ops.take_along_axis, [Values(1, 3), indices(4, 2, below=3), 1], np.take_along_axis),
    Sample(
        ops.take_along_axis,
        [X, indices(2, 1, 6, below=5), 2, False],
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
    Sample(ops.take, [X, Given([[-60, 59]], "int32")], np.take),
    *(
        Sample(ops.take, [X, Given([-61, -1, 7, 99], "int64")], np.take, {"mode": mode})
        for mode in ("wrap", "clip")
    ),
    Sample(ops.masked_select, [X, mask(4, 3, 5)], selected, dtypes=ALL),
    Sample(ops.masked_select, [Values(3, 1), mask(2, 1, 5)], selected),
    Sample(ops.masked_select, [Values(), Given(False, "bool")], selected),
]
