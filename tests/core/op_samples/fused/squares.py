import numpy as np
from sampling import Sample, Values

from sampan.core.ops.fused.squares import (
    sum_of_squares,
    sum_of_squares_grad,
    unit_vectors,
    unit_vectors_grad,
)

DTYPES = ("float32", "bfloat16", "float16", "float64")
CASES = [((3, 37), (1,)), ((2, 5, 7), (1, 2)), ((4, 3), (0,))]


def squares(x, axes, centered):
    return ((x - centered * x.mean(axes, keepdims=True)) ** 2).sum(axes, keepdims=True)


SAMPLES = [
    *(
        Sample(
            sum_of_squares,
            [Values(*shape), axes, centered],
            squares,
            dtypes=DTYPES,
            returns=lambda dtype: "float64" if dtype == "float64" else "float32",
        )
        for shape, axes in CASES
        for centered in (False, True)
    ),
    *(
        Sample(
            unit_vectors,
            [Values(*shape), axes, epsilon],
            lambda x, axes, epsilon: x / np.maximum(squares(x, axes, False) ** 0.5, epsilon),
            dtypes=DTYPES,
        )
        for shape, axes in CASES
        for epsilon in (1e-12, 20.0)
    ),
    Sample(
        sum_of_squares_grad,
        [Values(3, 1, dtype="float32"), Values(3, 37), (1,), True],
        lambda grad, x, *_: 2 * grad * (x - x.mean(1, keepdims=True)),
        dtypes=DTYPES[:3],
        differentiable=False,
    ),
    Sample(
        unit_vectors_grad,
        [Values(3, 37), Values(3, 37), (1,), 20.0],
        lambda grad, x, axes, epsilon: grad / epsilon,
        dtypes=DTYPES,
        differentiable=False,
    ),
]
