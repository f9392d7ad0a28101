import numpy as np
from sampling import FLOATS, INEXACT, Sample, Values
from scipy import spatial

from sampan.core import ops
from sampan.core.dtypes import as_dtype

X = Values(3, 7)


def renormed(x, p, axis, most):
    sizes = np.linalg.norm(x, p, 1, keepdims=True)
    return x * np.where(sizes > most, most / (sizes + 1e-7), 1)


def real_part(dtype):
    return as_dtype(dtype).real.label


def norm(p, axis, x=None, keepdim=False, **options):
    def expected(x, *_):
        return np.linalg.norm(x.ravel() if axis is None else x, p, axis, keepdim)

    x = x or Values(3, 4, 5)
    return Sample(ops.norm, [x, p, axis, keepdim], expected, returns=real_part, **options)


SAMPLES = [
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
    *(norm(p, 1, dtypes=INEXACT) for p in (None, 0, 1, 2, 3, 0.5, -1, np.inf, -np.inf)),
    norm(1, None),
    *(norm(p, (2, 0), keepdim=True) for p in (None, "fro", 1, -1, np.inf, -np.inf)),
    *(norm(p, (2, 0), dtypes=FLOATS, differentiable=False) for p in ("nuc", 2, -2)),
]
