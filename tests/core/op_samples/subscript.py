import operator

import numpy as np
from sampling import ALL, NUMERIC, Given, Sample, Values, indices, mask

from sampan.core import ops

X = Values(4, 5, 6)
REPEATED = Given([3, 0, 3, -1], "int64")


def assigned(x, index, value):
    x = x * 1
    x[index] = value
    return x


def added(x, index, value, _):
    np.add.at(x, tuple(index), value)
    return x


def row_edited(x, value):
    """Edits a view, and reads the edit through the base and through an older view."""
    x = x * 1
    column = x[:, 1]
    x[2][1:] = value
    return x, column * 2


SUBSCRIPTS = [
    np.s_[1],
    np.s_[-1, 2, 3],
    np.s_[1:, ::-2, None, -100:4],
    np.s_[..., None, 2],
    np.s_[3:1],
    np.s_[:, indices(2, 3, below=5)],
    np.s_[REPEATED, :, REPEATED],
    np.s_[None, mask(4, 5), 1:3],
    np.s_[:, True, 2:],
]


SAMPLES = [
    *(Sample(operator.getitem, [X, index], operator.getitem) for index in SUBSCRIPTS),
    *(Sample(assigned, [X, index, Values()], assigned) for index in SUBSCRIPTS),
    Sample(operator.getitem, [X, np.s_[1, :, [0, 2]]], lambda x, _: x[1][:, [0, 2]]),
    Sample(operator.getitem, [X, (REPEATED, 1)], operator.getitem, dtypes=ALL),
    Sample(assigned, [X, np.s_[::2, None, 1], Values(1, 2, 1, 6)], assigned, sized=(1,)),
    Sample(assigned, [X, REPEATED, Values(4, 5, 6)], assigned, dtypes=NUMERIC),
    Sample(
        operator.getitem, [Values(3, 50, 211), np.s_[:, indices(99, below=50)]], operator.getitem
    ),
    Sample(row_edited, [X, Values(4, 6)], row_edited, edits_a_view=True),
    Sample(ops.index_put, [X, (REPEATED,), Values(6)], assigned),
    Sample(ops.index_put, [X, [REPEATED, REPEATED], Values(4, 6), True], added, dtypes=NUMERIC),
]
