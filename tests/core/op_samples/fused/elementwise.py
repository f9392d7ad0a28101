import numpy as np
from sampling import Sample, Values

from sampan.core.ops.fused.elementwise import elementwise_chain


def gated(x, scale, shift):
    code = (0, 0, 1, -1, 1, 3, 2, -1, 2, 4, -1, -1, 0, 5, 0, -1)
    return elementwise_chain([x, scale, shift], "multiply add tanh", code, (3, 1))


def reference(x, scale, shift):
    return [np.tanh(x * scale + shift) * x, x * scale + shift]


def row(*shapes, **options):
    return Sample(gated, [Values(*shape) for shape in shapes], reference, **options)


SAMPLES = [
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
