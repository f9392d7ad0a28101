import numpy as np
from sampling import Given, Sample, Values

from sampan.nn.ops.int8 import int8_convolution, int8_linear, int8_quantize, int16_quantize

FLOAT32 = {"dtypes": ("float32",), "differentiable": False}


def levels(*shape):
    return Values(*shape, low=-128, high=128, dtype="int8")


def pointwise(x, weight, scale, shift, residual, *_):
    return np.maximum(x.astype(float) @ weight[..., 0, 0].T * scale + shift + residual, 0)


SAMPLES = [
    Sample(
        int8_quantize,
        [Given([[-300, -2.5], [1.5, 200]]), Given([1, 1]), Given([0, 1]), "even"],
        lambda x, scale, shift, _: (x * scale + shift).round().clip(-128, 127),
        returns="int8",
        **FLOAT32,
    ),
    Sample(
        int16_quantize,
        [Given([[-3000, -2.5], [301.5, 2000]]), Given([1, 1]), Given([0, 1]), 11],
        lambda x, scale, shift, _: (x * scale + shift).round().clip(-1024, 1023),
        returns="int16",
        **FLOAT32,
    ),
    Sample(
        int8_linear,
        [levels(3, 9), levels(5, 9), Values(5), Values(5), None, None, None, "", ""],
        lambda x, weight, scale, shift, *_: x.astype(float) @ weight.T * scale + shift,
        **FLOAT32,
    ),
    Sample(
        int8_convolution,
        [
            *(levels(2, 3, 4, 9), levels(5, 9, 1, 1), Values(5), Values(5), Values(2, 3, 4, 5)),
            *(None, None, "relu", "", (1, 1), (0, 0, 0, 0), (1, 1), 1),
        ],
        pointwise,
        **FLOAT32,
    ),
]
