import numpy as np
from sampling import ALL, Given, Sample, Values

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


def filled(x, value):
    return x.clone().fill_(value)


def zeroed(x):
    return x.clone().zero_()


def assigned(x):
    return ops.assign(x, ops.zeros([2], "int32"))


SAMPLES = [
    *(made(ops.full, [[3, 37], 1, dtype], np.ones((3, 37)), dtype) for dtype in ALL),
    made(ops.full, [[301, 307], -2.5], np.full((301, 307), -2.5)),
    made(ops.full, [[], 1], 1),
    made(ops.full, [[2], True], [True, True], "bool"),
    made(ops.full, [[1], 2j], [2j], "complex128"),
    made(ops.full, [[1], -1.5, "int32"], [-1], "int32"),
    made(ops.full, [[1], 2**63 - 1, "int64"], [2**63 - 1], "int64"),
    made(ops.full, [[1], "-inf"], [-np.inf]),
    made(ops.full, [Given([1, 2], "int32"), Given([7], "int64")], [[7, 7]], sized=(0,)),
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
    like(filled, [X, 3], np.full((3, 5), 3)),
    like(zeroed, [X], np.zeros((3, 5))),
    Sample(ops.assign, [X], np.copy, dtypes=ALL),
    Sample(assigned, [X], np.copy, dtypes=ALL),
    made(ops.assign, [2.5], [2.5], "float64"),
    made(ops.assign, [[[1, 2]]], [[1, 2]], "int64"),
    like(ops.shape, [X], [3, 5], "int64"),
    like(ops.shape, [Values()], [], "int64"),
    like(ops.numel, [X], 15, "int64"),
    like(ops.rank, [X], 2, "int32"),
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
]
