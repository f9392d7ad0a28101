import numpy as np
from sampling import Sample, Values, indices

from sampan.nn import functional as F

SAMPLES = [
    Sample(
        F.embedding,
        [indices(3, 5, below=4), Values(4, 9), -3],
        lambda ids, weight, _: weight[ids] * (ids != 1)[..., None],
    ),
    Sample(
        F.one_hot,
        [Values(5, 1, low=0, high=3), 4],
        lambda ids, count: np.eye(count)[ids],
        dtypes=("int64", "int32"),
        returns="float32",
    ),
]
