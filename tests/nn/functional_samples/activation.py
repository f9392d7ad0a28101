import numpy as np
from sampling import Given, Sample, Values
from scipy import special

from sampan.nn import functional as F


def elu(x, alpha):
    return np.where(x > 0, x, alpha * np.expm1(x))


def tanh_gelu(x, _):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def softplus(x, beta=1, threshold=20):
    return np.where(beta * x > threshold, x, np.log1p(np.exp(beta * x)) / beta)


# Each function, its arguments after x, and its reference.
ELEMENTWISE = [
    (F.relu, [], lambda x: np.maximum(x, 0)),
    (F.relu6, [], lambda x: np.clip(x, 0, 6)),
    (F.leaky_relu, [0.2], lambda x, slope: np.maximum(x, slope * x)),
    (F.elu, [0.5], elu),
    (F.celu, [2.0], lambda x, alpha: alpha * elu(x / alpha, 1)),
    (F.selu, [], lambda x: 1.0507009873554805 * elu(x, 1.6732632423543772)),
    (F.gelu, [], lambda x: x * special.ndtr(x)),
    (F.gelu, [True], tanh_gelu),
    (F.sigmoid, [], special.expit),
    (F.tanh, [], np.tanh),
    (F.silu, [], lambda x: x * special.expit(x)),
    (F.swish, [], lambda x: x * special.expit(x)),
    (F.mish, [], lambda x: x * np.tanh(softplus(x, 1, 99))),
    (F.softplus, [], softplus),
    (F.softplus, [2, 3], softplus),
    (F.softsign, [], lambda x: x / (1 + np.abs(x))),
    (F.log_sigmoid, [], special.log_expit),
    (F.hardswish, [], lambda x: x * np.clip(x + 3, 0, 6) / 6),
    (F.hardsigmoid, [0.2, 0.4], lambda x, slope, offset: np.clip(slope * x + offset, 0, 1)),
    (F.hardtanh, [-2.0, 3.0], np.clip),
    (F.hardshrink, [2.0], lambda x, limit: x * (np.abs(x) >= limit)),
    (F.softshrink, [2.0], lambda x, limit: np.sign(x) * np.maximum(np.abs(x) - limit, 0)),
    (F.tanhshrink, [], lambda x: x - np.tanh(x)),
    (F.thresholded_relu, [1.0, -2.0], lambda x, limit, value: np.where(x <= limit, value, x)),
]

SAMPLES = [
    *(
        row
        for function, rest, reference in ELEMENTWISE
        for row in (
            Sample(function, [Values(3, 19, low=-8, high=8), *rest], reference),
            Sample(
                function,
                [Given([np.nan, -3e15, 3e15, -200, 200]), *rest],
                reference,
                dtypes=("float32",),
            ),
        )
    ),
    *(
        Sample(F.gelu, [Values(*shape)], lambda x: x * special.ndtr(x), dtypes=("float32",))
        for shape in [(), (0, 3), (67, 131)]
    ),
    *(
        Sample(
            F.prelu,
            [Values(2, 3, 4), Values(size), layout],
            lambda x, w, _, shape=shape: np.where(x > 0, x, x * w.reshape(shape)),
        )
        for size, layout, shape in [(1, "NCL", ()), (3, "NCL", (3, 1)), (4, "NLC", (4,))]
    ),
    Sample(F.glu, [Values(4, 3), 0], lambda x, _: x[:2] * special.expit(x[2:])),
    Sample(F.maxout, [Values(2, 6, 3, 1), 2], lambda x, _: x.reshape(2, 3, 2, 3, 1).max(2)),
]
