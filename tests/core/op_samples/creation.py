import numpy as np
from sampling import ALL, FLOATS, Given, Sample, Values

from sampan.core import Tensor, ops

X = Values(3, 5)


def made(function, args, expected, dtype="float32", sized=()):
    return Sample(
        function,
        args,
        lambda *_: np.array(expected),
        dtypes=(dtype,),
        differentiable=False,
        sized=sized,
    )


def like(function, args, expected, returns=None):
    return Sample(function, args, lambda *_: np.array(expected), dtypes=ALL, returns=returns)


def assigned(x):
    return ops.assign(x, ops.zeros([2], "int32"))


X_3X4X5 = Values(3, 4, 5)


SAMPLES = [
    Sample(
        ops.tril_indices, [3, 4, 1], lambda *_: np.array(np.tril_indices(3, 1, 4)), returns="int64"
    ),
    Sample(ops.triu_indices, [3], lambda n: np.array(np.triu_indices(n)), returns="int64"),
    *(made(ops.full, [[3, 37], 1, dtype], np.ones((3, 37)), dtype) for dtype in ALL),
    made(ops.full, [[301, 307], -2.5], np.full((301, 307), -2.5)),
    made(ops.full, [[], 1], 1),
    made(ops.full, [[2], True], [True, True], "bool"),
    made(ops.full, [[1], 2j], [2j], "complex128"),
    made(ops.full, [[1], -1.5, "int32"], [-1], "int32"),
    made(ops.full, [[1], 2**63 - 1, "int64"], [2**63 - 1], "int64"),
    made(ops.full, [[1], "-inf"], [-np.inf]),
    made(ops.full, [Given([1, 2], "int32"), Given([7], "int64")], [[7, 7]], sized=(0,)),
    made(ops.full, [[2, 3], Given([1.5], "float32"), "float32"], np.full((2, 3), 1.5), "float32"),
    made(ops.zeros, [[2, 0]], np.zeros((2, 0))),
    made(ops.ones, [3], np.ones(3)),
    made(ops.empty, [[0, 2], "int8"], np.zeros((0, 2)), "int8"),
    like(ops.empty_like, [Values(0, 2)], np.zeros((0, 2))),
    like(ops.zeros_like, [X], np.zeros((3, 5))),
    like(ops.ones_like, [X, "int16"], np.ones((3, 5)), "int16"),
    like(ops.full_like, [X, 3], np.full((3, 5), 3)),
    like(ops.full_like, [X, Given(3, "int32")], np.full((3, 5), 3)),
    like(Tensor.new_zeros, [X, 2, 1], [[0], [0]]),
    like(Tensor.new_ones, [X, [2]], [1, 1]),
    like(Tensor.new_full, [X, [1], 5], [5]),
    Sample(assigned, [X], np.copy, dtypes=ALL),
    made(ops.arange, [3], [0, 1, 2], "int64"),
    made(ops.arange, [3.0], [0, 1, 2]),
    made(ops.arange, [7, 0, -3], [7, 4, 1], "int64"),
    made(ops.arange, [3, 0], [], "int64"),
    made(ops.arange, [1, 1.3, 0.1], [1, 1.1, 1.2]),
    made(ops.arange, [1e9, 1e9 + 2], [1e9, 1e9 + 1]),
    made(ops.arange, [2**62, 2**62 + 2], [2**62, 2**62 + 1], "int64"),
    made(ops.arange, [1, Given([6], "int32"), 2], [1, 3, 5], "int64"),
    made(ops.arange, [0, Given(1), 0.4], [0, 0.4, 0.8]),
    made(ops.linspace, [0, Given([1]), 5], [0, 0.25, 0.5, 0.75, 1]),
    made(ops.linspace, [-10, 0, 4, "int32"], [-10, -6, -3, 0], "int32"),
    made(ops.linspace, [0.1, 7, 1, "float64"], [0.1], "float64"),
    made(ops.logspace, [-1, 2, 4, 2], [0.5, 1, 2, 4]),
    Sample(ops.meshgrid, [Values(3), Values(2), Values()], np.meshgrid, {"indexing": "xy"}),
    Sample(ops.meshgrid, [[Values(3), Values(2)]], lambda v: np.meshgrid(*v, indexing="ij")),
    Sample(ops.eye, [2, 3], np.eye, dtypes=("float32",)),
    Sample(ops.eye, [3], np.eye, {"dtype": "int32"}, dtypes=("int32",)),
    *(
        row
        for offset in (0, 1, -2, 9)
        for row in (
            Sample(ops.tril, [X_3X4X5, offset], np.tril, dtypes=ALL),
            Sample(ops.triu, [X_3X4X5, offset], np.triu, dtypes=ALL),
            Sample(ops.diagonal, [X_3X4X5, offset, -1, 0], np.diagonal, dtypes=ALL),
            Sample(ops.trace, [X_3X4X5, offset], np.trace, dtypes=(*FLOATS, "int32")),
            Sample(ops.diag, [Values(3), offset], np.diag, dtypes=ALL),
            Sample(ops.diag, [Values(3, 4), offset], np.diag),
        )
    ),
    Sample(ops.diag, [Values(2), 0, 7], lambda x, *_: np.array([[x[0], 7], [7, x[1]]])),
    Sample(ops.diagflat, [Values(2, 2), -1], np.diagflat),
    Sample(ops.diagflat, [Values()], np.diagflat),
    Sample(ops.tril, [Values(0, 3)], np.tril),
]
