import math

import numpy as np
from sampling import Given, Sample, Values, chances
from scipy import stats

from sampan.core import Tensor, ops
from sampan.core.ops.random import truncated_normal

N = 20_000


def full(value, dtype=None):
    return Given(np.full(N, value), dtype, differentiable=False)


def row(function, args, distribution, returns="float32"):
    return Sample(function, args, distribution, dtypes=("float32",), returns=returns)


def imaginary_normal():
    return ops.randn([N], "complex64").imag()


def second_without_replacement(x):
    return ops.multinomial(x, 2)[:, 1]


WEIGHTS = [1.0, 0.0, 3.0, 4.0]
ROWS_OF_WEIGHTS = Given([WEIGHTS] * N, differentiable=False)
BY_WEIGHT = chances({0: 1 / 8, 2: 3 / 8, 3: 1 / 2})

MANY = Values(4000, dtype="float32", differentiable=False)


def drawn(function, reference, *args, returns=None):
    return Sample(function, [*args], reference, dtypes=("float32",), returns=returns)


SAMPLES = [
    row(ops.rand, [[N]], stats.uniform()),
    row(ops.rand_like, [full(0, "float64")], stats.uniform(), "float64"),
    row(ops.uniform, [[N], None, -3, 1], stats.uniform(-3, 4)),
    row(Tensor.uniform_, [full(0), 2, 4], stats.uniform(2, 2)),
    row(ops.randn, [[N]], stats.norm()),
    row(imaginary_normal, [], stats.norm(0, math.sqrt(0.5))),
    row(ops.randn_like, [full(0, "int32"), "float64"], stats.norm(), "float64"),
    row(ops.normal, [2, 3, [N]], stats.norm(2, 3)),
    row(ops.normal, [2, full(3)], stats.norm(2, 3)),
    row(ops.normal_, [full(0), 2, 3], stats.norm(2, 3)),
    row(Tensor.exponential_, [full(0), 4], stats.expon(0, 1 / 4)),
    *(
        row(truncated_normal, [[N], 1, 2, 1 + 2 * a, 1 + 2 * b], stats.truncnorm(a, b, 1, 2))
        for a, b in [(-2, 2), (-0.1, 2), (0, 0.01), (9, math.inf), (-7, -6)]
    ),
    row(ops.randint, [-1, 3, [N]], stats.randint(-1, 3), "int64"),
    row(ops.randint_like, [full(0), 2], stats.randint(0, 2)),
    row(ops.randperm, [N], stats.randint(0, N), "int64"),
    row(ops.bernoulli, [full(0.2)], stats.bernoulli(0.2)),
    row(ops.bernoulli_, [full(0, "int32"), 0.9], stats.bernoulli(0.9), "int32"),
    row(ops.poisson, [full(2)], stats.poisson(2)),
    row(ops.multinomial, [Given(WEIGHTS, differentiable=False), N, True], BY_WEIGHT, "int64"),
    row(ops.multinomial, [ROWS_OF_WEIGHTS], BY_WEIGHT, "int64"),
    row(
        second_without_replacement,
        [ROWS_OF_WEIGHTS],
        chances({0: 3 / 40 + 1 / 8, 2: 3 / 56 + 3 / 8, 3: 1 / 14 + 3 / 10}),
        "int64",
    ),
    drawn(
        ops.binomial,
        stats.binom(9, 0.3),
        Given([9] * 4000, "int64"),
        Given([0.3], differentiable=False),
        returns="int64",
    ),
    drawn(ops.standard_gamma, stats.gamma(0.7), Given([0.7] * 4000)),
    drawn(ops.log_normal, stats.lognorm(0.5), 0.0, 0.5, [4000]),
    drawn(ops.log_normal_, stats.lognorm(0.5), MANY, 0.0, 0.5),
    drawn(ops.cauchy_, stats.cauchy(1, 2), MANY, 1, 2),
    drawn(ops.geometric_, stats.expon(0, 1 / np.log(2)), MANY, 0.5),
]
