import numpy as np
from convolution_reference import correlated, spread
from sampling import FLOATS, Sample, Values

from sampan.core.ops import zeros
from sampan.core.ops.fused.nhwc import (
    concat_last,
    convolution_last,
    convolution_transpose_last,
    interleave_last,
)
from sampan.core.ops.nn.conv import convolution, convolution_transpose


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


def finished(x, weight, bias, residual, activation, *rest):
    *geometry, scale, shift = rest
    y = correlated(x.transpose(0, 3, 1, 2), weight, bias, *geometry).transpose(0, 2, 3, 1)
    y = y if residual is None else y + residual
    hardswish = y * np.clip(y + 3, 0, 6) / 6
    results = {"": y, "relu": np.maximum(y, 0), "relu6": np.clip(y, 0, 6), "square": y * y}
    return (results | {"hardswish": hardswish})[activation] * scale + shift


def last(
    x, weight, stride=1, padding=0, dilation=1, groups=1, activation="", adds=False, then=(1.0, 0.0)
):
    """Return a convolution of images with their channels last."""
    padding = (padding,) * 4 if isinstance(padding, int) else padding
    rest = [activation, (stride, stride), padding, (dilation, dilation), groups, *then]
    y = convolution_last.infer(zeros(x), zeros(weight), None, None, *rest).outputs[0].shape
    inputs = [Values(*x), Values(*weight), Values(weight[0]), Values(*y) if adds else None]
    return Sample(convolution_last, [*inputs, *rest], finished, differentiable=False, **LARGE)


def transposed_last(x, weight, stride):
    def expect(x, *rest):
        return spread(x.transpose(0, 3, 1, 2), *rest).transpose(0, 2, 3, 1)

    sizes = [(n - 1) * s + k for n, s, k in zip(x[1:3], stride, weight[2:], strict=True)]
    inputs = [Values(*x), Values(*weight), Values(weight[1])]
    geometry = [stride, (0,) * 4, (1, 1), 1, tuple(sizes)]
    return Sample(
        convolution_transpose_last, [*inputs, *geometry], expect, differentiable=False, **LARGE
    )


def joined(x, scale, shift, rectify):
    y = np.concatenate(x, 3) if scale is None else np.concatenate(x, 3) * scale + shift
    return np.maximum(y, 0) if rectify else y


def interleaved(x):
    y = np.empty((*x[0].shape[:3], len(x) * x[0].shape[3]))
    for at, image in enumerate(x):
        y[..., at :: len(x)] = image
    return y


def images(*channels):
    return [Values(2, 13, 21, count) for count in channels]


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
    *rows((2, 37, 12, 12), (5, 37, 1, 1), **LARGE),
    # Dilation by lattices, of which some are short.
    *rows((2, 32, 15, 23), (35, 32, 3, 3), 1, (2, 2, 3, 3), (2, 3), **LARGE),
    # Planewise: each kind of stride, rows shorter than a vector, tall filters and dilation.
    *(
        rows((3, 7, 19, 37), (7, 1, 3, 3), s, 1, 1, 7, **LARGE)[i]
        for s in (1, 2, 3)
        for i in (0, 1)
    ),
    *rows((2, 3, 9, 5), (3, 1, 5, 5), 2, 2, 1, 3, **LARGE),
    *rows((2, 3, 16, 16), (3, 1, 9, 4), 1, (4, 4, 2, 1), 1, 3, **LARGE),
    *rows((2, 3, 13, 18), (3, 1, 3, 3), 1, 2, 2, 3, **LARGE),
    # Direct: several bands with a ragged tile of outputs, a multiplier, and few outputs.
    *rows((1, 41, 37, 63), (7, 41, 3, 3), 2, 1, **LARGE),
    *rows((2, 5, 7, 7), (10, 1, 5, 5), 1, 2, 1, 5, **LARGE),
    *rows((5, 6, 29, 31), (2, 6, 3, 3), 1, 1, **LARGE),
    # Channels last: one tap, patches, Winograd, depthwise, and groups that have no kernel.
    last((2, 9, 7, 300), (77, 300, 1, 1), activation="relu", adds=True),
    last((1, 1, 1, 70), (19, 70, 1, 1), activation="square"),
    last((2, 9, 12, 10), (16, 10, 1, 1), 2),
    last((1, 5, 6, 10), (16, 10, 1, 1), 1, (0, 1, 0, 0)),
    last((3, 41, 29, 3), (24, 3, 7, 7), 2, 3, activation="relu"),
    last((1, 7, 7, 37), (131, 37, 3, 3), 1, 1, activation="square", adds=True),
    last((2, 10, 9, 9), (8, 9, 2, 3), 3, None),
    last((2, 10, 9, 9), (8, 9, 2, 3), 2, 1, 2),
    last((2, 3, 4, 9), (8, 9, 2, 2), 7, (9, 0, 4, 9)),
    last((3, 13, 23, 19), (83, 19, 3, 3), 1, 1, activation="relu", adds=True),
    last((2, 14, 9, 32), (64, 32, 3, 3), 1, (0, 3, 2, 0), activation="square", adds=True),
    last((1, 12, 16, 48), (32, 48, 3, 3), 1, 1),
    last((2, 11, 19, 83), (83, 1, 3, 3), 1, 1, 1, 83, "relu", adds=True),
    last((1, 12, 23, 32), (32, 1, 5, 5), 2, None, 1, 32),
    last((2, 5, 17, 9), (9, 1, 2, 3), 1, (5, 0, 1, 7), 2, 9, "square"),
    last((2, 6, 5, 8), (6, 4, 3, 3), 1, 1, 1, 2, "relu", adds=True),
    # Activations in registers: whole tiles with a ragged one, whole vectors, and depthwise.
    last((1, 5, 7, 300), (141, 300, 1, 1), activation="hardswish"),
    last((1, 5, 7, 20), (80, 20, 1, 1), activation="relu"),
    last((1, 9, 13, 37), (37, 1, 3, 3), 2, 1, 1, 37, "hardswish"),
    # A scale and a shift after each kind of activation.
    last((1, 9, 11, 20), (43, 20, 1, 1), activation="relu6", then=(0.5, -2.0)),
    last((2, 19, 21, 20), (43, 20, 1, 1), activation="relu6", adds=True, then=(0.5, -2.0)),
    last((1, 9, 11, 20), (43, 20, 1, 1), activation="square", then=(-0.5, 2.0)),
    last((1, 1, 1, 70), (19, 70, 1, 1), then=(3.0, 1.0)),
    # Depthwise: each usual filter, with padding on both sides, on one, and on none.
    *(
        last((2, 11, 25, 19), (19, 1, size, size), stride, padding, 1, 19, then=(2.0, 1.0))
        for size, stride in [(3, 1), (3, 2), (5, 1), (5, 2), (7, 1)]
        for padding in (size // 2, (9, 0, 0, 1))
    ),
    last((1, 7, 8, 16), (16, 1, 5, 5), 1, 2, 1, 16, "square"),
    # Patches of rows that are cut into parts, and Winograd's large tiles.
    last((1, 3, 600, 3), (9, 3, 3, 3), 1, 1),
    last((9, 1, 40, 10), (40, 10, 1, 3), 1, (0, 0, 1, 1)),
    last((1, 30, 35, 21), (70, 21, 3, 3), 1, 1, activation="hardswish", then=(0.5, 1.0)),
    last((1, 24, 24, 16), (150, 16, 3, 3), 1, 1),
    transposed_last((2, 9, 23, 17), (17, 11, 2, 2), (2, 2)),
    transposed_last((1, 5, 7, 9), (9, 1, 3, 2), (3, 2)),
    transposed_last((1, 5, 7, 9), (9, 4, 3, 3), (2, 2)),
    *(
        Sample(concat_last, [images(32, 5, 19), *rest], joined, differentiable=False, **LARGE)
        for rest in (
            [None, None, False],
            [Values(56), Values(56), False],
            [Values(56), Values(56), True],
        )
    ),
    *(
        Sample(interleave_last, [images(*channels)], interleaved, differentiable=False, **LARGE)
        for channels in [(29, 29), (3, 3), (17, 17, 17)]
    ),
]
