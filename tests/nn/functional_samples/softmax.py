from sampling import Sample, Values
from scipy import special

from sampan.nn import functional as F

SAMPLES = [
    row
    for ours, theirs in [(F.softmax, special.softmax), (F.log_softmax, special.log_softmax)]
    for row in (
        Sample(ours, [Values(3, 4, 5)], lambda x, f=theirs: f(x, -1)),
        Sample(ours, [Values(3, 4, 5), -2], theirs),
        Sample(
            ours,
            [Values(3, 5), 0, "float64"],
            lambda x, axis, _, f=theirs: f(x, axis),
            dtypes=("int32", "float32"),
            returns="float64",
        ),
    )
]
