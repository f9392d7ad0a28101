import numpy as np
from sampling import ALL, COMPLEX, REAL, Given, Sample, Values, positive

from sampan.core import ops
from sampan.core.ops.assertions import checked
from sampan.core.ops.copy import overwrite, sealed

X = Values(5, 7)


def overwritten(target, value):
    target = target.detach().clone()
    overwrite(target[:, ::2], value)
    return target


def write_columns(target, value):
    target[:, ::2] = value
    return target


SAMPLES = [
    Sample(checked, [X, Given(True, "bool"), "{}"], lambda x, *_: x),
    Sample(sealed, [X], lambda x: x, differentiable=False),
    Sample(ops.clone, [X], np.copy, dtypes=ALL),
    Sample(ops.cast, [X, "float64"], np.ndarray.astype, dtypes=(*REAL, "bool"), returns="float64"),
    Sample(ops.cast, [X, "float64"], lambda x, _: x.real, dtypes=COMPLEX, returns="float64"),
    Sample(ops.cast, [X, "complex128"], np.ndarray.astype, dtypes=ALL, returns="complex128"),
    Sample(ops.cast, [X, "int32"], np.ndarray.astype, dtypes=REAL, returns="int32"),
    Sample(ops.cast, [positive(9), "bool"], np.ndarray.astype, dtypes=ALL, returns="bool"),
    Sample(
        overwritten,
        [X, Values(4)],
        write_columns,
        dtypes=ALL,
        differentiable=False,
        edits_a_view=True,
    ),
]
