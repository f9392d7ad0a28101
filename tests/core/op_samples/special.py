import numpy as np
from sampling import FLOATS, INTEGERS, REAL, Given, Sample, Values, positive
from scipy import special, stats

from sampan.core import ops

WIDE, X = ("float32", "float64"), Values(3, 7)
FAR = Given([-7.3, -0.4, 1e-3, 0.3, 1.5, 2.5, 17.0, 140.0], differentiable=False)
MANY = Values(4000, dtype="float32", differentiable=False)


def drawn(function, reference, *args, returns=None):
    return Sample(function, [*args], reference, dtypes=("float32",), returns=returns)


SAMPLES = [
    Sample(ops.lgamma, [positive(3, 7)], special.gammaln),
    Sample(ops.lgamma, [FAR], special.gammaln, dtypes=WIDE),
    Sample(ops.digamma, [positive(3, 7)], special.digamma),
    Sample(ops.digamma, [FAR], special.digamma, dtypes=WIDE),
    Sample(ops.polygamma, [positive(3, 7), 2], lambda x, n: special.polygamma(n, x)),
    Sample(ops.polygamma, [Given([-2.3, -0.6]), 1], lambda x, n: special.polygamma(n, x)),
    Sample(ops.multigammaln, [Values(7, low=2, high=4), 3], special.multigammaln),
    *(
        Sample(
            ours,
            [Values(3, 7, low=0.2, high=high, differentiable=False), Values(7, low=0.1, high=high)],
            theirs,
        )
        for ours, theirs in [(ops.gammainc, special.gammainc), (ops.gammaincc, special.gammaincc)]
        for high in (3, 300)
    ),
    *(
        Sample(
            getattr(ops, name),
            [Values(3, 7, low=-high, high=high)],
            getattr(special, name),
            dtypes=WIDE,
        )
        for name in ("i0", "i0e", "i1", "i1e")
        for high in (3, 40)
    ),
    Sample(ops.erfinv, [Values(3, 7, low=-0.95, high=0.95)], special.erfinv),
    Sample(
        ops.erfinv,
        [Given([-1, -0.99999, 0, 1e-9, 1, 2], differentiable=False)],
        special.erfinv,
        dtypes=WIDE,
    ),
    Sample(ops.signbit, [Given([-1, -0.0, 0, 2])], np.signbit, returns="bool"),
    Sample(ops.copysign, [X, Values(7)], np.copysign, dtypes=REAL),
    Sample(ops.nextafter, [X, Values(7)], np.nextafter, dtypes=("float64",), differentiable=False),
    Sample(ops.frexp, [X], np.frexp),
    Sample(ops.ldexp, [X, Values(7, dtype="int64")], np.ldexp),
    Sample(ops.hypot, [X, Values(7)], lambda x, y: np.sqrt(x * x + y * y)),
    Sample(ops.gcd, [Values(3, 7, low=-9, high=9), Values(7, high=9)], np.gcd, dtypes=INTEGERS),
    Sample(ops.lcm, [Values(3, 7, low=-9, high=9), Values(7, high=9)], np.lcm, dtypes=INTEGERS),
    Sample(ops.heaviside, [Given([-1, 0, 2], differentiable=False), Values(3)], np.heaviside),
    Sample(ops.sinc, [Given([-1.5, 0, 0.3])], np.sinc, slack=30),
    Sample(ops.deg2rad, [X], np.deg2rad),
    Sample(ops.rad2deg, [X], np.rad2deg),
    Sample(ops.stanh, [X], lambda x: 1.7159 * np.tanh(0.67 * x)),
    Sample(
        ops.polar,
        [X, X],
        lambda r, a: r * np.exp(1j * a),
        dtypes=("float64",),
        returns="complex128",
    ),
    *(
        Sample(
            getattr(ops, name),
            [Given([-np.inf, np.nan, 1, np.inf])],
            getattr(np, name),
            dtypes=FLOATS,
            returns="bool",
        )
        for name in ("isposinf", "isneginf", "isreal")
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
