import numpy as np
from sampling import INEXACT, INTEGERS, Sample, Values, indices

from sampan.core.ops.nn.embedding import embedding, limit_row_norms, occurrences_op, one_hot
from sampan.core.ops.selected_rows import overwrite_rows, sparse_embedding


def looked_up(ids, weight, padding_idx):
    if padding_idx is not None:
        weight[padding_idx] = 0
    return weight[ids]


def counted(ids):
    return np.bincount(ids.ravel())[ids][..., None]


def limited(weight, ids, max_norm, norm_type):
    weight = weight.detach().clone()
    limit_row_norms(weight, ids, max_norm, norm_type)
    return weight


def expected_limited(weight, ids, max_norm, norm_type):
    for row in set(ids):
        weight[row] *= min(1, max_norm / (abs(weight[row]) ** norm_type).sum() ** (1 / norm_type))
    return weight


def with_rows(table, ids, values):
    table = table.clone()
    overwrite_rows([table], ids, [values])
    return table


def expected_with_rows(table, ids, values):
    table[ids] = values
    return table


SAMPLES = [
    # tests/optimizer checks its gradient, which has another shape.
    Sample(
        sparse_embedding,
        [indices(4, 5, below=7), Values(7, 3), 2, False],
        lambda ids, weight, padding, _: looked_up(ids, weight, padding),
        differentiable=False,
    ),
    Sample(
        with_rows,
        [Values(5, 3), indices(1, below=5), Values(1, 3)],
        expected_with_rows,
        differentiable=False,
    ),
    Sample(
        with_rows,
        [Values(300, 67), indices(600, below=300), Values(600, 67)],
        expected_with_rows,
        differentiable=False,
    ),
    Sample(embedding, [indices(4, 5, below=7), Values(7, 19), None], looked_up, dtypes=INEXACT),
    Sample(embedding, [indices(20, below=3, dtype="int32"), Values(3, 8), -1], looked_up),
    Sample(embedding, [indices(20, below=3, dtype="uint8"), Values(3, 1), 0], looked_up),
    Sample(embedding, [indices(below=3), Values(3, 5), None], looked_up),
    Sample(embedding, [indices(0, 2, below=3), Values(3, 5), None], looked_up),
    Sample(embedding, [indices(600, below=300), Values(300, 67), 5], looked_up),
    Sample(occurrences_op, [indices(4, 5, below=7)], counted, dtypes=("int64",)),
    Sample(
        limited, [Values(9, 4), indices(7, below=9), 2.5, 3], expected_limited, differentiable=False
    ),
    *(
        Sample(
            one_hot,
            [Values(*shape, low=0, high=4), count],
            lambda x, count: np.eye(count if count > 0 else x.max() + 1)[x],
            dtypes=INTEGERS,
            returns="float32",
        )
        for shape, count in [((3, 5), 6), ((), 4), ((0,), 4), ((9,), -1)]
    ),
]
