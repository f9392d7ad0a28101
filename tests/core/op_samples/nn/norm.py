import numpy as np
from sampling import Given, Sample, Values, positive

from sampan.core.ops.nn import norm
from sampan.core.ops.nn.norm import frozen_batch_norm, idle_batch_norm

EPSILON = 1e-3


def layer_norm(*arguments):
    return norm.layer_norm(*arguments)[0]


def batch_norm(*arguments):
    return norm.batch_norm(*arguments)[0]


def updated(mean, variance, x):
    mean, variance = mean.detach().clone(), variance.detach().clone()
    moments = norm.batch_norm(x, None, None, 1, EPSILON)[1]
    norm.update_running_statistics(mean, variance, moments, x, 0.75)
    return mean, variance


def expected_update(mean, variance, x):
    if len(x) < 2:
        return mean, variance
    return 0.75 * mean + 0.25 * x.mean(0), 0.75 * variance + 0.25 * x.var(0)


def by_columns(x, mean, variance, weight, bias, epsilon):
    y = (x - mean) / np.sqrt(variance + epsilon)
    return y * (1 if weight is None else weight) + (0 if bias is None else bias)


def expected_layer_norm(x, weight, bias, shape, epsilon):
    rows = x.reshape(-1, np.prod(shape))
    moments = rows.mean(1, keepdims=True), rows.var(1, keepdims=True)
    return by_columns(rows, *moments, weight, bias, epsilon).reshape(x.shape)


def expected_frozen(x, mean, variance, weight, bias, axis, epsilon):
    return by_columns(x.swapaxes(axis, -1), mean, variance, weight, bias, epsilon).swapaxes(
        axis, -1
    )


def expected_batch_norm(x, weight, bias, axis, epsilon):
    if x.size == 0:
        return x
    rows = x.swapaxes(axis, -1).reshape(-1, x.shape[axis])
    return expected_frozen(x, rows.mean(0), rows.var(0), weight, bias, axis, epsilon)


def parameters(size):
    return [Values(size), Values(size)]


def far(*shape):
    return Values(*shape, low=9998, high=10002)


SINGLE = {"dtypes": ("float32",)}
CHANNELS = [((5, 3, 4, 9), 1), ((7, 19), 1), ((3, 4, 5, 11), 3), ((1, 2, 150), 1), ((0, 3, 2), 1)]

SAMPLES = [
    *(
        Sample(layer_norm, [Values(*x), *affine, shape, EPSILON], expected_layer_norm)
        for x, shape, affine in [
            ((2, 3, 37), (37,), parameters(37)),
            ((3, 4, 5), (4, 5), [None, Values(20)]),
            ((150,), (150,), [Values(150), None]),
            ((4, 1), (1,), [None, None]),
            ((0, 5), (5,), parameters(5)),
        ]
    ),
    *(
        Sample(layer_norm, [x, *parameters(131), (131,), EPSILON], expected_layer_norm, **SINGLE)
        for x in (Values(301, 131), far(5, 131), Given(np.full((2, 131), 1e15)))
    ),
    *(
        row
        for shape, axis in CHANNELS
        for size in [shape[axis]]
        for affine in (parameters(size), [None, None])
        for row in (
            Sample(batch_norm, [Values(*shape), *affine, axis, EPSILON], expected_batch_norm),
            Sample(
                frozen_batch_norm,
                [
                    Values(*shape),
                    Values(size, differentiable=False),
                    Values(size, low=0.5, differentiable=False),
                    *affine,
                    axis,
                    EPSILON,
                ],
                expected_frozen,
            ),
        )
    ),
    Sample(
        idle_batch_norm,
        [
            Values(2, 3),
            *[Values(3, low=0.5, differentiable=False)] * 2,
            *parameters(3),
            *(1, EPSILON, 0.9, False),
        ],
        lambda *arguments: expected_frozen(*arguments[:-2]),
    ),
    *(
        Sample(batch_norm, [x, *parameters(19), 1, EPSILON], expected_batch_norm, **SINGLE)
        for x in (Values(8, 19, 15, 15), Values(2001, 19), far(4, 19, 33), far(300, 19))
    ),
    *(
        Sample(
            updated,
            [Values(5), positive(5), Values(rows, 5)],
            expected_update,
            differentiable=False,
        )
        for rows in (0, 1, 6)
    ),
]
