import operator

import numpy as np
from sampling import (
    ALL,
    INEXACT,
    INTEGERS,
    NUMERIC,
    REAL,
    Given,
    Sample,
    Values,
    positive,
)

from sampan.core import ops
from sampan.core.ops.binary import accumulate


def accumulated(total, addend):
    total = total.detach().clone()
    accumulate(total, addend)
    return total


def accumulated_into_transpose(total, addend):
    total = total.detach().clone().T
    accumulate(total, addend)
    return total


SHAPES = [
    ((3, 37), (3, 37)),
    ((5, 1, 19), (4, 1)),
    ((), (9,)),
    ((2, 0, 3), (3,)),
    ((131, 257), (257,)),
]
SPECIAL = Given([np.nan, np.inf, -np.inf, 0.0, 1.5])
X = Values(3, 7)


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
    Sample(accumulated, [Values(9, 13), Values(9, 13)], np.add, differentiable=False),
    Sample(accumulated, [Values(1009, 3), Values(3)], np.add, differentiable=False),
    Sample(
        accumulated_into_transpose,
        [Values(5, 9), Values(9, 5)],
        lambda x, y: x.T + y,
        differentiable=False,
    ),
    # Rows shorter than a vector, longer than a thread's share, and one row for several threads.
    *(
        Sample(ops.multiply, [Values(*x), Values(*y)], np.multiply, dtypes=("float32",))
        for x, y in [((11003, 3), (3,)), ((7, 5), (7, 1)), ((3, 16411), (3, 1)), ((33001,), ())]
    ),
    Sample(ops.pow, [positive(3, 7), Values(7)], np.power, dtypes=INEXACT),
    Sample(ops.pow, [Values(9), Values(9, low=0, high=4)], np.power, dtypes=INTEGERS),
    Sample(
        ops.pow,
        [Given([1, -1, -1, 2]), Given([-3, -3, -2, -1])],
        lambda *_: np.array([1, -1, 1, 0]),
        dtypes=("int32",),
    ),
    *(Sample(ops.pow, [positive(11), y], np.power) for y in (0, 1, 2, 3, 0.5, -0.5, -1, 2.5)),
    *(Sample(ops.pow, [Given([0.0, -1.5]), y], np.power) for y in (0, 1, 4)),
    Sample(operator.pow, [2, Values(11)], np.power),
    Sample(
        operator.floordiv,
        [Values(3, 7, low=-9, high=9), positive(7)],
        np.floor_divide,
        dtypes=("float64", *INTEGERS),
        differentiable=False,
    ),
    Sample(operator.mod, [Values(3, 7, low=-9, high=9), positive(7)], np.remainder, dtypes=REAL),
    Sample(
        operator.mod, [7, Values(7, low=-5, high=-1)], np.remainder, dtypes=("float64", "int64")
    ),
    Sample(operator.pos, [Values(5)], np.positive, dtypes=NUMERIC),
    *(
        row
        for function in (ops.maximum, ops.minimum, ops.fmax, ops.fmin)
        for reference in [getattr(np, function.__name__)]
        for row in (
            Sample(function, [Values(3, 19), Values(19)], reference, dtypes=REAL),
            Sample(
                function,
                [Given([np.nan, 1, np.nan]), Given([1, np.nan, np.nan])],
                reference,
                differentiable=False,
            ),
        )
    ),
    Sample(ops.clip, [Values(3, 19), 0, 1], np.clip, dtypes=REAL),
    Sample(ops.clip, [Values(19), None, 1], np.clip, dtypes=REAL),
    Sample(ops.clip, [Values(19), 0.5, None], np.clip, dtypes=INTEGERS, returns="float32"),
    Sample(
        ops.clip,
        [Values(19), Given([-0.5], "float64", differentiable=False), None],
        np.clip,
        sized=(1,),
    ),
    Sample(ops.clip, [Values(3, 2), Given([-1, 0], differentiable=False), 1], np.clip),
    Sample(ops.clip, [Given([np.nan, np.inf, -np.inf]), -1, 1], np.clip, differentiable=False),
    Sample(ops.scale, [Values(3, 19), 2.0, 1.0], lambda x, a, b: x * a + b, dtypes=NUMERIC),
    Sample(ops.scale, [Values(19), 0.5, 3, False], lambda x, *_: (x + 3) / 2, dtypes=REAL),
    Sample(ops.scale, [Values(19), Given([3.0], "float64", differentiable=False)], np.multiply),
    Sample(ops.scale, [Values(19), 2, 0, True, "tanh"], lambda x, *_: np.tanh(2 * x)),
    Sample(ops.add_n, [[Values(2, 9), Values(2, 9), Values(2, 9)]], sum, dtypes=NUMERIC),
    Sample(ops.add_n, [Values(4)], np.positive),
    Sample(lambda x: ops.increment(x.clone(), 2.0), [Values(1)], lambda x: x + 2, dtypes=REAL),
    Sample(ops.atan2, [Values(3, 7), Values(7)], np.arctan2),
    Sample(ops.atan2, [Values(7), Values(7)], np.arctan2, dtypes=INTEGERS[:2], returns="float64"),
    Sample(ops.logaddexp, [Values(3, 7, low=-200, high=200), Values(7)], np.logaddexp),
    Sample(
        ops.logaddexp,
        [Given([[np.nan], [np.inf], [-np.inf]]), SPECIAL],
        np.logaddexp,
        differentiable=False,
    ),
    *(
        Sample(ops.lerp, [Values(3, 7), Values(7), weight], lambda x, y, w: (1 - w) * x + w * y)
        for weight in (0.25, Values(3, 1, low=0.5, high=3, differentiable=False))
    ),
    Sample(ops.copysign, [X, Values(7)], np.copysign, dtypes=REAL),
    Sample(ops.nextafter, [X, Values(7)], np.nextafter, dtypes=("float64",), differentiable=False),
    Sample(ops.frexp, [X], np.frexp),
    Sample(ops.ldexp, [X, Values(7, dtype="int64")], np.ldexp),
    Sample(ops.hypot, [X, Values(7)], lambda x, y: np.sqrt(x * x + y * y)),
    Sample(ops.gcd, [Values(3, 7, low=-9, high=9), Values(7, high=9)], np.gcd, dtypes=INTEGERS),
    Sample(ops.lcm, [Values(3, 7, low=-9, high=9), Values(7, high=9)], np.lcm, dtypes=INTEGERS),
    Sample(ops.heaviside, [Given([-1, 0, 2], differentiable=False), Values(3)], np.heaviside),
    Sample(
        ops.polar,
        [X, X],
        lambda r, a: r * np.exp(1j * a),
        dtypes=("float64",),
        returns="complex128",
    ),
]
