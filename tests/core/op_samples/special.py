from sampling import Given, Sample, Values, positive
from scipy import special

from sampan.core import ops

WIDE = ("float32", "float64")
FAR = Given([-7.3, -0.4, 1e-3, 0.3, 1.5, 2.5, 17.0, 140.0], differentiable=False)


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
]
