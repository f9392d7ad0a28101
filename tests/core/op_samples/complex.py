import numpy as np
from sampling import COMPLEX, Sample, Values

from sampan.core import ops

X = Values(3, 5)
PARTS = ("float32", "float64")
PART = {"complex64": "float32", "complex128": "float64"}.get
WHOLE = {"float32": "complex64", "float64": "complex128"}.get


SAMPLES = [
    Sample(ops.conj, [X], np.conj, dtypes=COMPLEX + PARTS),
    Sample(ops.real, [X], np.real, dtypes=COMPLEX, returns=PART),
    Sample(ops.imag, [X], np.imag, dtypes=COMPLEX, returns=PART),
    Sample(ops.imag, [X], np.imag, dtypes=PARTS),
    Sample(ops.complex, [X, Values(5)], lambda a, b: a + 1j * b, dtypes=PARTS, returns=WHOLE),
    Sample(ops.as_complex, [Values(3, 2)], lambda x: x @ [1, 1j], dtypes=PARTS, returns=WHOLE),
    Sample(ops.as_real, [X], lambda x: np.dstack([x.real, x.imag]), dtypes=COMPLEX, returns=PART),
]
