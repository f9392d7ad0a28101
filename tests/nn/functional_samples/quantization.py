import numpy as np
from sampling import Given, Sample, Values

from sampan.nn.ops.quantization import dequantize, quantize

HALVES = Given([[-300, -2.5, -0.5, 0.5], [1.5, 2.5, 0.49999997, 200]])
ONE, TWO = (Given(each, differentiable=False) for each in ([127], [127, 63.5]))
# The straight-through gradient is not the slope of the steps.
STEPS = {"dtypes": ("float32", "float64"), "differentiable": False}


def away_from_zero(x, scale, *_):
    levels = x * 127 / scale[:, None]
    return np.clip(np.sign(levels) * np.floor(abs(levels) + 0.5), -127, 127)


SAMPLES = [
    Sample(
        quantize, [HALVES, ONE, None, 8, True], lambda x, *_: x.round().clip(-128, 127), **STEPS
    ),
    Sample(quantize, [HALVES, TWO, 0, 8, False], away_from_zero, **STEPS),
    Sample(dequantize, [Values(3, 2), TWO, 1, 4], lambda x, scale, *_: x * scale / 7),
    Sample(
        dequantize,
        [Values(2, 3, low=-128, high=128, dtype="int8"), ONE, None, 8],
        lambda x, *_: x.astype(float),
        dtypes=("float32",),
    ),
]
