import operator

import numpy as np
from sampling import ALL, FLOATS, INTEGERS, REAL, Given, Sample, Values, mask

from sampan.core import ops

SHAPES = [((3, 37), (3, 37)), ((5, 1, 19), (4, 1)), ((), (9,)), ((2, 0), ())]
SPECIAL = Given([0.0, -1.5, np.inf, -np.inf, np.nan])
INTEGRAL = (*INTEGERS, "bool")
SIGNED = INTEGERS[:-1]

PREDICATES = [
    (ops.equal, np.equal, ALL),
    (ops.not_equal, np.not_equal, ALL),
    (ops.less_than, np.less, REAL),
    (ops.less_equal, np.less_equal, REAL),
    (ops.greater_than, np.greater, REAL),
    (ops.greater_equal, np.greater_equal, REAL),
    (ops.logical_and, lambda x, y: (x != 0) & (y != 0), ALL),
    (ops.logical_or, lambda x, y: (x != 0) | (y != 0), ALL),
    (ops.logical_xor, lambda x, y: (x != 0) != (y != 0), ALL),
]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
BITWISE = [operator.and_, operator.or_, operator.xor]


def kinds(x):
    return ops.stack([ops.full([], test(x)) for test in (ops.is_floating_point, ops.is_complex)])


def predicate(function, args, reference, dtypes=FLOATS):
    return Sample(function, args, reference, dtypes=dtypes, returns="bool", differentiable=False)


def same(function, args, dtypes):
    return Sample(function, args, function, dtypes=dtypes)


SAMPLES = [
    predicate(ops.less_than, [Values(131, 257), Values(257)], np.less, FLOATS[:1]),
    Sample(ops.where, [mask(131, 257), Values(257), 0], np.where, dtypes=FLOATS[:1]),
    *(
        predicate(function, [Values(*x), Values(*y)], reference, dtypes)
        for function, reference, dtypes in PREDICATES
        for x, y in SHAPES
    ),
    *(predicate(f, [SPECIAL, Given([[0.0], [np.nan], [np.inf]])], f) for f in COMPARISONS),
    *(predicate(f, [0.5, Values(21)], f, REAL) for f in COMPARISONS),
    *(
        predicate(f, [Values(3, 7), Values(7)], same_f, ("bool",))
        for f, same_f, _ in PREDICATES[-3:]
    ),
    predicate(ops.logical_not, [Values(3, 7)], lambda x: x == 0, ALL),
    *(same(f, [Values(3, 7, high=99), Values(7, high=99)], INTEGRAL) for f in BITWISE),
    *(same(f, [5, Values(7, high=99)], INTEGERS) for f in BITWISE),
    same(operator.invert, [Values(9)], INTEGRAL),
    same(operator.lshift, [Values(9, low=-9, high=9), Values(9, low=0, high=4)], INTEGERS),
    same(operator.rshift, [Values(9, low=-99, high=99), 2], INTEGERS),
    Sample(
        ops.bitwise_right_shift,
        [Given([-8, 8]), 1, False],
        lambda *_: np.array([124, 4]),
        dtypes=("int8",),
    ),
    predicate(ops.isnan, [SPECIAL], lambda x: x != x),
    predicate(ops.isinf, [SPECIAL], lambda x: abs(x) == np.inf),
    predicate(ops.isfinite, [SPECIAL], lambda x: abs(x) < np.inf),
    predicate(ops.isfinite, [Values(3)], lambda x: x == x, ALL),
    predicate(
        ops.isclose,
        [Values(40), Values(40), 0.5, 0.3],
        lambda x, y, r, a: abs(x - y) <= a + r * abs(y),
        FLOATS[:2],
    ),
    predicate(ops.isclose, [SPECIAL, SPECIAL], lambda x, _: x == x),
    predicate(ops.allclose, [SPECIAL, SPECIAL], lambda *_: False),
    predicate(ops.allclose, [SPECIAL, SPECIAL, 0, 0, True], lambda *_: True),
    predicate(ops.equal_all, [Given([1, 0]), Given([1, 0])], lambda *_: True, ALL),
    predicate(ops.equal_all, [Given([1, 1]), Given([1])], lambda *_: False),
    predicate(kinds, [Values(2)], lambda x: np.array([x.dtype.kind == kind for kind in "fc"])),
    predicate(ops.is_empty, [Values(2, 0)], lambda _: True),
    predicate(ops.is_empty, [Values()], lambda _: False),
    *(
        Sample(ops.where, [mask(*x), Values(*y), Values(*x)], np.where, dtypes=ALL)
        for x, y in SHAPES
    ),
    Sample(ops.where, [mask(3, 5), Values(5), 0], np.where, dtypes=REAL),
    Sample(ops.where, [mask(9), 0.5, Values(9)], np.where, dtypes=SIGNED, returns="float32"),
    Sample(ops.where, [mask(9), 1, 0], np.where, dtypes=("int64",)),
    Sample(ops.masked_fill, [Values(3, 5), mask(5), Values()], lambda x, m, v: np.where(m, v, x)),
    Sample(
        ops.masked_fill,
        [Values(3, 5), mask(3, 1), 1.5],
        lambda x, m, v: np.where(m, v, x),
        dtypes=ALL,
    ),
    *(
        Sample(
            getattr(ops, name),
            [Given([-np.inf, np.nan, 1, np.inf])],
            getattr(np, name),
            dtypes=FLOATS,
            returns="bool",
        )
        for name in ("isposinf", "isneginf", "isreal")
    ),
]
