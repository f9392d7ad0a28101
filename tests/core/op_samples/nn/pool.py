import numpy as np
import pooling_reference as reference
from sampling import Given, Sample, Values

from sampan.core.ops.fused.nhwc import avg_pool_last, global_average_last, max_pool_last
from sampan.core.ops.nn.pool import argmax_pool, avg_pool, max_pool, unpool

# Shape, then size, stride, padding and ceil_mode. The stride chooses the kernel's path.
SLIDING = [
    ((2, 3, 8, 32), (2, 2), (2, 2), (0, 0, 0, 0), False),
    ((1, 2, 9, 37), (3, 3), (2, 2), (1, 1, 1, 1), False),
    ((2, 1, 6, 19), (2, 5), (1, 1), (0, 1, 3, 2), False),
    ((1, 3, 7, 23), (3, 4), (2, 3), (1, 0, 0, 1), True),
    ((2, 2, 75), (40,), (2,), (3, 3), True),
    ((1, 2, 9, 13), (4, 5), (4, 5), (0, 0, 1, 1), True),
    ((2, 2, 35), (1,), (2,), (0, 0), False),
    ((1, 2, 5, 4, 11), (2, 3, 2), (2, 1, 2), (1, 0, 1, 1, 0, 1), True),
    ((2, 3, 4, 4), (7, 7), (7, 7), (0, 0, 0, 0), False),
    ((2, 3, 4, 4), (6, 6), (1, 1), (1, 1, 1, 1), False),
    ((3, 23, 25, 31), (3, 2), (2, 2), (1, 1, 0, 0), True),
    ((0, 3, 4, 4), (2, 2), (2, 2), (0, 0, 0, 0), False),
]
ONLY_PADDING = [
    ((1, 2, 5, 5), (2, 2), (2, 2), (1, 1, 1, 1), True),
    ((1, 2, 3, 9), (2, 2), (1, 3), (3, 3, 3, 3), False),
]
ADAPTIVE = [
    ((3, 5, 7, 7), (1, 1)),
    ((2, 17, 33, 35), (1, 1)),
    ((2, 2, 9, 23), (4, 5)),
    ((2, 2, 3, 20), (7, 10)),
    ((1, 2, 5, 3, 4), (2, 1, 4)),
    ((2, 2, 5), (0,)),
]


def expect(which):
    def compute(x, size, stride, padding, ceil_mode, adaptive, *averaging):
        sizes = x.shape[2:]
        if adaptive:
            axes = map(reference.adaptive, sizes, size)
        else:
            modes = [ceil_mode] * len(size)
            axes = map(reference.sliding, sizes, size, stride, padding[::2], padding[1::2], modes)
        return reference.pooled(x, list(axes), *averaging)[which]

    return compute


def rows(x, *windows, differentiable=True):
    options = {"dtypes": ("float32", "float64", "float16"), "differentiable": differentiable}
    yield Sample(max_pool, [x, *windows], expect(0), **options)
    yield Sample(argmax_pool, [x, *windows], expect(1), dtypes=("float32",), returns="int32")
    yield Sample(avg_pool, [x, *windows, False, None], expect(2), **options)


def rows_last(shape, *windows):
    def last(which):
        return lambda x, *rest: expect(which)(x.transpose(0, 3, 1, 2), *rest).transpose(0, 2, 3, 1)

    x, options = Values(shape[0], *shape[2:], 19), {"dtypes": ("float32",), "differentiable": False}
    yield Sample(max_pool_last, [x, *windows], last(0), **options)
    yield Sample(avg_pool_last, [x, *windows, True, None], last(2), **options)


def special(*shape):
    """Values that often tie, with both zeros, both infinities and NaN."""
    choices, odds = [-np.inf, -1, -0.0, 0.0, np.inf, np.nan], [0.4, 0.2, 0.15, 0.15, 0.05, 0.05]
    return Given(np.random.default_rng(0).choice(choices, shape, p=odds))


SAMPLES = [
    *(
        row
        for shape, *windows in SLIDING
        for row in rows(Values(*shape), *windows, False, differentiable=np.prod(shape) < 5000)
    ),
    *(
        row
        for shape, size in ADAPTIVE
        for row in rows(Values(*shape), size, (), (), False, True, differentiable=shape[1] < 9)
    ),
    *(
        row
        for shape, *windows in SLIDING[:6] + ONLY_PADDING
        for row in rows(special(*shape), *windows, False, differentiable=False)
    ),
    *(
        Sample(avg_pool, [Values(*shape), *windows, False, True, divisor], expect(2))
        for shape, *windows in [*SLIDING[1:4], SLIDING[9], *ONLY_PADDING]
        for divisor in (None, 2.5)
    ),
    *(
        row
        for shape, *windows in [*SLIDING[1:4], *SLIDING[9:11], *ONLY_PADDING]
        for row in rows_last(shape, *windows, False)
    ),
    *(
        Sample(
            global_average_last,
            [Values(*shape)],
            lambda x: x.mean((1, 2), keepdims=True),
            dtypes=("float32",),
            differentiable=False,
        )
        for shape in [(1, 7, 7, 83), (3, 60, 71, 9), (9, 2, 1, 64)]
    ),
    *rows_last((2, 2, 9, 23), (4, 5), (), (), False, True),
    Sample(
        unpool,
        [Values(1, 1, 4), Given([[[2, -1, 0, 2]]], "int32"), Values(1, 1, 3, differentiable=False)],
        lambda values, *_: values @ [[0, 0, 1], [0, 0, 0], [1, 0, 0], [0, 0, 1]],
    ),
]
