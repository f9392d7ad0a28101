import numpy as np
from sampling import Given, Sample, chances

from sampan.nn import functional as F

SAMPLES = [
    Sample(
        function,
        [Given(np.ones(shape), differentiable=False), 0.75],
        chances({0: 0.75, 4: 0.25}),
        dtypes=("float32",),
    )
    for function, shape in [
        (F.dropout, (100, 100)),
        (F.dropout2d, (100, 100, 1, 1)),
        (F.dropout3d, (100, 100, 1, 1, 1)),
    ]
]
