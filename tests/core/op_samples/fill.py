import numpy as np
from sampling import ALL, Sample, Values

from sampan.core import ops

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


SAMPLES = [
    like(filled, [X, 3], np.full((3, 5), 3)),
    like(zeroed, [X], np.zeros((3, 5))),
    Sample(ops.assign, [X], np.copy, dtypes=ALL),
    made(ops.assign, [2.5], [2.5], "float64"),
    made(ops.assign, [[[1, 2]]], [[1, 2]], "int64"),
]
