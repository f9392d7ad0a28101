import numpy as np
from sampling import Sample, Values

from sampan.nn.initializer._scaled import _orthonormalize


def gram_schmidt(x):
    for i, column in enumerate(x.T):
        column -= x[:, :i] @ (x[:, :i].T @ column)
        column /= np.linalg.norm(column)
    return x


SAMPLES = [
    Sample(_orthonormalize, [Values(7, 3, differentiable=False)], gram_schmidt, dtypes=("float64",))
]
