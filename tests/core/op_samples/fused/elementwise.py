import numpy as np
from sampling import Sample, Values

from sampan.core.ops.fused.elementwise import accumulate_map, elementwise_chain, sum_map_like


def gated(x, scale, shift):
    code = (0, 0, 1, -1, 1, 3, 2, -1, 2, 4, -1, -1, 0, 5, 0, -1)
    return elementwise_chain([x, scale, shift], "multiply add tanh", code, (3, 1))


def reference(x, scale, shift):
    return [np.tanh(x * scale + shift) * x, x * scale + shift]


def row(*shapes, **options):
    return Sample(gated, [Values(*shape) for shape in shapes], reference, **options)


def plus_product(total, x, y):
    total = total.clone()
    accumulate_map(total, [x, y], "multiply")
    return total


def summed_product(x, y, like):
    return sum_map_like([x, y], like, "multiply")


def expected_sum(x, y, like):
    padded = (1,) * ((x * y).ndim - like.ndim) + like.shape
    return (x * y).sum(tuple(a for a, n in enumerate(padded) if n == 1)).reshape(like.shape)


SAMPLES = [
    *(
        Sample(
            plus_product,
            [Values(*shape) for shape in shapes],
            lambda total, x, y: total + x * y,
            differentiable=False,
        )
        for shapes in [
            [(), (), ()],
            [(3, 5), (5,), (3, 1)],
            [(40001,), (40001,), ()],
            [(700, 3), (700, 3), (3,)],
            [(3, 301, 37), (3, 301, 1), (3, 1, 37)],
            [(9, 2500), (9, 1), (9, 2500)],
        ]
    ),
    Sample(summed_product, [Values(3, 5), Values(5), Values(3, 1)], expected_sum),
    *(
        Sample(
            summed_product,
            [Values(*shape, low=0, high=0.1) for shape in shapes],
            expected_sum,
            differentiable=False,
        )
        for shapes in [
            [(), (), ()],
            [(40001,), (40001,), ()],
            [(1001, 37), (1001, 37), (1001, 1)],
            [(1001, 37), (1001, 1), (37,)],
            [(2, 3, 150, 130), (3, 1, 130), (3, 1, 1)],
            [(2, 17001), (17001,), (17001,)],
        ]
    ),
    row((3, 5), (3, 5), (3, 5)),
    row((), (), ()),
    row((0, 3), (3,), ()),
    row((2, 3, 5), (3, 1), (2, 1, 5)),
    row((2, 1, 2, 1, 3), (3, 1, 2, 1), (1,)),
    row((1,), (7,), (4, 1)),
    row((40001,), (), (40001,), differentiable=False),
    row((3, 301, 37), (37,), (3, 1, 1), differentiable=False),
    row((9, 2500), (9, 1), (2500,), differentiable=False),
]
