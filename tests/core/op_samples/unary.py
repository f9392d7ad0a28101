import numpy as np
from sampling import COMPLEX, FLOATS, INEXACT, NUMERIC, REAL, Given, Sample, Values
from scipy import special

from sampan.core import ops
from sampan.core.dtypes import as_dtype
from sampan.core.ops.nn.activation import sigmoid_grad_grad_op
from sampan.core.ops.unary import tanh_grad_grad_op


def real_part(dtype):
    return as_dtype(dtype).real.label


# Each function, its reference, and an interval inside its domain.
ANALYTIC = [
    (ops.exp, np.exp, -2, 2),
    (ops.expm1, np.expm1, -2, 2),
    (ops.log, np.log, 0.5, 3),
    (ops.log2, np.log2, 0.5, 3),
    (ops.log10, np.log10, 0.5, 3),
    (ops.log1p, np.log1p, -0.5, 3),
    (ops.sqrt, np.sqrt, 0.5, 3),
    (ops.rsqrt, lambda x: x**-0.5, 0.5, 3),
    (ops.reciprocal, lambda x: 1 / x, 0.5, 3),
    (ops.sin, np.sin, -2, 2),
    (ops.cos, np.cos, -2, 2),
    (ops.tan, np.tan, -1.2, 1.2),
    (ops.asin, np.arcsin, -0.9, 0.9),
    (ops.acos, np.arccos, -0.9, 0.9),
    (ops.atan, np.arctan, -2, 2),
    (ops.sinh, np.sinh, -2, 2),
    (ops.cosh, np.cosh, -2, 2),
    (ops.tanh, np.tanh, -1.2, 1.2),
    (ops.asinh, np.arcsinh, -2, 2),
    (ops.acosh, np.arccosh, 1.2, 4),
    (ops.atanh, np.arctanh, -0.9, 0.9),
    (ops.sigmoid, lambda x: 1 / (1 + np.exp(-x)), -2, 2),
]
ROUNDING = [
    (ops.floor, np.floor),
    (ops.ceil, np.ceil),
    (ops.round, np.rint),
    (ops.trunc, np.trunc),
    (ops.frac, lambda x: np.modf(x)[0]),
]
SPECIAL = Given([np.nan, np.inf, -np.inf, 0.0, 1.5])
X = Values(3, 7)


SAMPLES = [
    Sample(ops.neg, [Values(3, 11)], np.negative, dtypes=NUMERIC),
    *(
        row
        for function, reference, low, high in ANALYTIC
        for x in [Values(3, 7, low=low, high=high)]
        for row in (
            Sample(function, [x], reference, dtypes=INEXACT),
            Sample(function, [x], reference, dtypes=("int64",), returns="float32"),
        )
    ),
    *(Sample(ops.exp, [Values(*shape)], np.exp) for shape in [(), (0, 3), (67, 131)]),
    Sample(ops.acosh, [Values(9, low=-3, high=-1)], np.arccosh, dtypes=COMPLEX),
    *(Sample(f, [Values(19, low=-9, high=9)], ref, dtypes=REAL) for f, ref in ROUNDING),
    Sample(ops.round, [Given([0.5, 1.5, -2.5])], np.rint, differentiable=False),
    Sample(ops.round, [Values(9), 2], np.round, dtypes=("float64",)),
    Sample(ops.round, [Given([3e38, np.inf]), 2], lambda x, _: x, dtypes=("float32",)),
    Sample(ops.square, [Values(19)], np.square, dtypes=NUMERIC),
    Sample(ops.abs, [Values(19)], np.abs, dtypes=NUMERIC, returns=real_part),
    Sample(ops.sign, [Values(19)], lambda x: x / np.where(x == 0, 1, abs(x)), dtypes=NUMERIC),
    Sample(ops.sign, [SPECIAL], np.sign, differentiable=False),
    Sample(ops.angle, [Values(19)], np.angle, dtypes=INEXACT, returns=real_part),
    Sample(ops.angle, [Values(19)], np.angle, dtypes=("complex64",), returns=real_part),
    Sample(ops.erf, [Values(301, low=-7, high=7)], special.erf),
    Sample(ops.erf, [SPECIAL], special.erf, differentiable=False),
    Sample(ops.logit, [Values(19, low=0.1, high=0.9)], special.logit),
    Sample(ops.logit, [Values(19), 0.25], lambda x, _: special.logit(np.clip(x, 0.25, 0.75))),
    Sample(
        ops.nan_to_num, [SPECIAL, 1, 2, 3], lambda _, *put: np.array([*put, 0, 1.5]), dtypes=FLOATS
    ),
    Sample(
        ops.nan_to_num, [SPECIAL], lambda x: np.nan_to_num(x.astype("float32")), dtypes=("float32",)
    ),
    Sample(ops.signbit, [Given([-1, -0.0, 0, 2])], np.signbit, returns="bool"),
    Sample(ops.sinc, [Given([-1.5, 0, 0.3])], np.sinc, slack=30),
    Sample(ops.deg2rad, [X], np.deg2rad),
    Sample(ops.rad2deg, [X], np.rad2deg),
    Sample(tanh_grad_grad_op, [X, X, Values(1)], lambda a, b, c: -2 * a * b * c, slack=2),
    Sample(sigmoid_grad_grad_op, [X, Values(1), X], lambda a, b, y: a * b * (1 - 2 * y), slack=2),
    Sample(ops.stanh, [X], lambda x: 1.7159 * np.tanh(0.67 * x)),
]
