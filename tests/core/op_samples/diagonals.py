import numpy as np
from sampling import ALL, FLOATS, Sample, Values

from sampan.core import ops

X = Values(3, 4, 5)

SAMPLES = [
    Sample(ops.eye, [2, 3], np.eye, dtypes=("float32",)),
    Sample(ops.eye, [3], np.eye, {"dtype": "int32"}, dtypes=("int32",)),
    *(
        row
        for offset in (0, 1, -2, 9)
        for row in (
            Sample(ops.tril, [X, offset], np.tril, dtypes=ALL),
            Sample(ops.triu, [X, offset], np.triu, dtypes=ALL),
            Sample(ops.diagonal, [X, offset, -1, 0], np.diagonal, dtypes=ALL),
            Sample(ops.trace, [X, offset], np.trace, dtypes=(*FLOATS, "int32")),
            Sample(ops.diag, [Values(3), offset], np.diag, dtypes=ALL),
            Sample(ops.diag, [Values(3, 4), offset], np.diag),
        )
    ),
    Sample(ops.diag, [Values(2), 0, 7], lambda x, *_: np.array([[x[0], 7], [7, x[1]]])),
    Sample(ops.diagflat, [Values(2, 2), -1], np.diagflat),
    Sample(ops.diagflat, [Values()], np.diagflat),
    Sample(ops.tril, [Values(0, 3)], np.tril),
]
