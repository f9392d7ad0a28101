from convolution_reference import correlated, spread
from sampling import FLOATS, Sample, Values

from sampan.core.ops import zeros
from sampan.core.ops.convolution import convolution, convolution_transpose


def rows(x, weight, stride=1, padding=0, dilation=1, groups=1, **options):
    """Return a convolution, and the transposed one that takes its result back to the shape of x."""
    rank = len(x) - 2
    stride, dilation = ((n,) * rank if isinstance(n, int) else n for n in (stride, dilation))
    padding = (padding,) * 2 * rank if isinstance(padding, int) else padding
    geometry = [stride, padding, dilation, groups]
    y = convolution.infer(*(zeros(s) for s in (x, weight)), None, *geometry).outputs[0].shape
    forward = [Values(*x), Values(*weight), Values(weight[0]), *geometry]
    backward = [Values(*y), Values(*weight), Values(x[1]), *geometry, x[2:]]
    return [
        Sample(convolution, forward, correlated, **options),
        Sample(convolution_transpose, backward, spread, **options),
    ]


LARGE = {"dtypes": FLOATS[:1]}

SAMPLES = [
    *rows((2, 3, 11), (9, 3, 3), 2, (2, 1)),
    *rows((2, 4, 7, 6), (6, 2, 3, 2), (2, 1), (1, 0, 2, 1), (1, 2), 2),
    *rows((1, 2, 4, 5, 6), (3, 2, 2, 3, 2), (1, 2, 3), 1, (2, 1, 1)),
    *rows((2, 3, 7, 8), (4, 3, 4, 3), 2, None),
    *rows((2, 3, 9, 9), (4, 3, 2, 2), 2, (1, -1, 3, -2), 2),
    *rows((0, 3, 5, 5), (4, 3, 3, 3)),
    # Patches: several chunks, chunks of several images, groups, and threads split both ways.
    *rows((3, 5, 23, 21), (19, 5, 3, 3), 1, 1, **LARGE),
    *rows((37, 17, 7, 5), (21, 17, 3, 3), 2, 1, **LARGE),
    *rows((2, 27, 9, 9), (33, 9, 5, 3), 1, 2, 1, 3, **LARGE),
    *rows((1, 67, 5, 5), (70, 67, 3, 3), 1, 1, **LARGE),
    # Winograd: ragged tiles and lanes, several blocks of outputs, groups, and uneven padding.
    *rows((3, 19, 23, 13), (21, 19, 3, 3), 1, 1, **LARGE),
    *rows((1, 17, 11, 12), (83, 17, 3, 3), 1, 1, **LARGE),
    *rows((9, 32, 7, 8), (140, 16, 3, 3), 1, (0, 3, 4, -1), 1, 2, **LARGE),
    # One tap: a plain product, one with gaps, one too narrow, and one with padding.
    *rows((3, 18, 13, 11), (22, 9, 1, 1), groups=2, **LARGE),
    *rows((2, 9, 25, 23), (17, 9, 1, 1), 2, **LARGE),
    *rows((5, 33, 1, 1), (17, 33, 1, 1), **LARGE),
    *rows((2, 9, 12, 12), (10, 9, 1, 1), 2, 1, **LARGE),
    # Direct: depthwise at each kind of stride, with a multiplier, and few outputs.
    *(
        rows((3, 7, 19, 37), (7, 1, 3, 3), s, 1, 1, 7, **LARGE)[i]
        for s in (1, 2, 3)
        for i in (0, 1)
    ),
    *rows((2, 5, 7, 7), (10, 1, 5, 5), 1, 2, 1, 5, **LARGE),
    *rows((5, 6, 29, 31), (2, 6, 3, 3), 1, 1, **LARGE),
]
