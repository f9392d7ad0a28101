import numpy as np
from sampling import Given, Sample, Values

from sampan.core.ops.nn.rms_norm import rms_norm_op


def expected(x, weight, epsilon):
    mean = (x * x).sum(-1, keepdims=True) / max(x.shape[-1], 1)
    return x / np.sqrt(mean + epsilon) * (1 if weight is None else weight)


SAMPLES = [
    *(
        Sample(rms_norm_op, [Values(*shape), weight, epsilon], expected)
        # With one element and a small epsilon, the gradient is a difference that nearly cancels.
        for shape, epsilon in [((2, 3, 37), 1e-3), ((150,), 1e-3), ((4, 1), 0.5), ((0, 5), 1e-3)]
        for weight in (None, Values(shape[-1]))
    ),
    Sample(rms_norm_op, [Values(301, 131), Values(131), 1e-3], expected, dtypes=("float32",)),
    Sample(
        rms_norm_op,
        [Given([[np.inf] + [1] * 299, [np.nan] + [1] * 299, [0] * 300]), None, 1e-3],
        expected,
        differentiable=False,
    ),
]
