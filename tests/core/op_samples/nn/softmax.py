import numpy as np
from sampling import Given, Sample, Values
from scipy import special

from sampan.core.ops.nn.softmax import log_softmax, softmax

CASES = [((5, 37), 1), ((3, 19, 11), 1), ((300, 3), 0), ((4, 1), 1), ((2, 1031), 1)]
EXTREMES = [[2, -np.inf, 2], [0, -500, -90], [1e30, 1e30, -1e30], [np.nan, 0, 1], [-np.inf] * 3]


def exact_log_softmax(x, axis):
    shifted = x - x.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


SAMPLES = [
    row
    for function, reference in [(softmax, special.softmax), (log_softmax, exact_log_softmax)]
    for row in (
        *(Sample(function, [Values(*shape), axis], reference) for shape, axis in CASES),
        *(
            Sample(function, [values, axis], reference, dtypes=("float32",))
            for values in (Values(131, 257), *(Given(np.tile(x, (9, 3))) for x in EXTREMES))
            for axis in (0, 1)
        ),
        Sample(function, [Values(), 0], lambda x, _, f=reference: f(x[None], 0)[0]),
        *(Sample(function, [Values(3, 0, 2), axis], lambda x, _: x) for axis in (1, 2)),
    )
]
