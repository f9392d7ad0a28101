import itertools

import numpy as np
from sampling import INEXACT, Sample, Values, indices, mask
from scipy import linalg, spatial

from sampan.core import ops
from sampan.core.ops.manipulation import differentiable_diag_embed

WIDE, X, CUBE = ("float32", "float64"), Values(3, 7), Values(3, 4, 5)


def written(x, index, value):
    x = x.copy()
    x[index] = value
    return x


def embedded(x, offset, *axes):
    return np.moveaxis(np.stack([np.diag(row, offset) for row in x]), [1, 2], axes)


def renormed(x, p, axis, most):
    sizes = np.linalg.norm(x, p, 1, keepdims=True)
    return x * np.where(sizes > most, most / (sizes + 1e-7), 1)


SAMPLES = [
    Sample(ops.einsum, ["ij,kjl->il", Values(2, 4), CUBE], np.einsum, slack=3),
    Sample(ops.unflatten, [Values(3, 8), 1, [2, -1]], lambda x, *_: x.reshape(3, 2, 4)),
    Sample(ops.tensordot, [CUBE, Values(5, 2, 4), [[1, 2], [2, 0]]], np.tensordot, slack=3),
    Sample(ops.tensordot, [CUBE, Values(5, 2), 1], np.tensordot, slack=3),
    Sample(ops.kron, [Values(2, 3), Values(4)], np.kron, dtypes=INEXACT),
    Sample(ops.cross, [Values(4, 3), Values(3)], np.cross, slack=3),
    Sample(ops.vecdot, [X, Values(7)], np.vecdot, dtypes=INEXACT, slack=3),
    Sample(
        ops.baddbmm,
        [Values(2), CUBE, Values(3, 5, 2), 0.5, 2],
        lambda i, x, y, b, a: b * i + a * x @ y,
        slack=3,
    ),
    Sample(ops.vander, [Values(5), 4], np.vander),
    Sample(ops.dist, [X, Values(7), 3], lambda x, y, p: np.linalg.norm((x - y).ravel(), p)),
    *(
        Sample(
            ops.cdist,
            [X, Values(4, 7), p],
            lambda x, y, p: spatial.distance.cdist(x, y, "minkowski", p=p),
        )
        for p in (1, 2)
    ),
    Sample(ops.pdist, [X], spatial.distance.pdist),
    Sample(ops.renorm, [X, 2, 0, 3.0], renormed),
    Sample(ops.block_diag, [[X, Values(2)]], lambda blocks: linalg.block_diag(*blocks), sized=(1,)),
    Sample(ops.column_stack, [[X, Values(3)]], np.column_stack),
    Sample(
        ops.cartesian_prod, [[Values(2), Values(3)]], lambda x: np.array([*itertools.product(*x)])
    ),
    Sample(
        ops.combinations,
        [Values(4), 3],
        lambda x, r: np.array([*itertools.combinations(x, r)]),
        sized=(0,),
    ),
    Sample(
        ops.tril_indices, [3, 4, 1], lambda *_: np.array(np.tril_indices(3, 1, 4)), returns="int64"
    ),
    Sample(ops.triu_indices, [3], lambda n: np.array(np.triu_indices(n)), returns="int64"),
    Sample(ops.diag_embed, [X, -2, 2, 0], embedded, differentiable=False),
    Sample(differentiable_diag_embed, [X, -2, 2, 0], embedded),
    Sample(
        ops.diagonal_scatter,
        [X, Values(3, differentiable=False), 1],
        lambda x, y, _: written(x, ([0, 1, 2], [1, 2, 3]), y),
    ),
    Sample(
        lambda x: (x * 1).fill_diagonal_(5, wrap=True),
        [Values(4, 2)],
        lambda x: written(x, ([0, 1, 3], [0, 1, 0]), 5),
    ),
    Sample(ops.select_scatter, [X, Values(3), 1, -2], lambda x, y, *_: written(x, np.s_[:, -2], y)),
    Sample(
        ops.masked_scatter, [X, mask(3, 7), Values(30)], lambda x, m, v: written(x, m, v[: m.sum()])
    ),
    Sample(ops.vsplit, [CUBE, [1]], np.vsplit, sized=(0,)),
    Sample(ops.hsplit, [CUBE, 2], np.hsplit),
    Sample(ops.dsplit, [CUBE, [2, 3]], np.dsplit),
    Sample(ops.narrow, [X, 1, -4, 2], lambda x, *_: x[:, -4:-2]),
    Sample(ops.crop, [X, [-1, 2], [1, 3]], lambda x, *_: x[1:, 3:5]),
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
    Sample(ops.view, [X, [7, 3]], np.reshape),
    Sample(
        ops.view,
        [Values(3, 2), "int16"],
        lambda x, t: x.astype("float32").view(t),
        dtypes=("float32",),
        returns="int16",
    ),
    Sample(ops.view_as, [X, Values(21, differentiable=False)], lambda x, _: x.ravel()),
    Sample(
        ops.reduce_as,
        [CUBE, Values(4, 1, differentiable=False)],
        lambda x, _: x.sum((0, 2))[:, None],
        slack=3,
    ),
    Sample(
        ops.shard_index,
        [indices(9, 1, below=20), 20, 3, 1],
        lambda x, *_: np.where(x // 7 == 1, x % 7, -1),
        returns="int64",
    ),
]
