import numpy as np
from sampling import Sample, Values

from sampan.core import ops

CUBE = Values(3, 4, 5)


SAMPLES = [
    Sample(ops.einsum, ["ij,kjl->il", Values(2, 4), CUBE], np.einsum, slack=3),
    Sample(
        ops.einsum, ["ij,kl,jk->il", Values(2, 3), Values(4, 5), Values(3, 4)], np.einsum, slack=3
    ),
    Sample(ops.tensordot, [CUBE, Values(5, 2, 4), [[1, 2], [2, 0]]], np.tensordot, slack=3),
    Sample(ops.tensordot, [CUBE, Values(5, 2), 1], np.tensordot, slack=3),
]
