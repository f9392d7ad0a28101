import numpy as np
from sampling import ALL, INEXACT, INTEGERS, NUMERIC, Sample, Values, positive

from sampan.core import ops
from sampan.core.ops.arithmetic import accumulate


def accumulated(total, addend):
    total = total.detach().clone()
    accumulate(total, addend)
    return total


SHAPES = [
    ((3, 37), (3, 37)),
    ((5, 1, 19), (4, 1)),
    ((), (9,)),
    ((2, 0, 3), (3,)),
    ((131, 257), (257,)),
]

SAMPLES = [
    *(
        row
        for x, y in SHAPES
        for row in (
            Sample(ops.add, [Values(*x), Values(*y)], np.add, dtypes=ALL),
            Sample(ops.subtract, [Values(*x), Values(*y)], np.subtract, dtypes=NUMERIC),
            Sample(ops.multiply, [Values(*x), Values(*y)], np.multiply, dtypes=ALL),
            Sample(ops.divide, [Values(*x), positive(*y)], np.divide, dtypes=INEXACT),
        )
    ),
    Sample(ops.divide, [Values(7), positive(7)], np.divide, dtypes=INTEGERS, returns="float32"),
    Sample(ops.multiply, [Values(21), 3], np.multiply, dtypes=NUMERIC),
    Sample(ops.subtract, [0.5, Values(21)], np.subtract, dtypes=INEXACT),
    Sample(ops.neg, [Values(3, 11)], np.negative, dtypes=NUMERIC),
    Sample(accumulated, [Values(9, 13), Values(9, 13)], np.add, differentiable=False),
]
