from sampling import Sample, Values

from sampan.nn.functional.weight_only import weight_only_linear


def reference(x, weight, bias, scale):
    """Two columns take turns in runs of 64 rows, and the two halves of every 16 rows alternate."""
    runs = (weight.view("uint8") - 128.0).reshape(2, 2, 2, 4, 8, 2)
    return x @ (runs.transpose(1, 3, 5, 4, 0, 2).reshape(128, 4) * scale) + bias


WEIGHT = Values(4, 128, low=-128, high=128, dtype="int8")
SCALE = Values(4, low=0.001, high=0.002, differentiable=False)

SAMPLES = [
    Sample(weight_only_linear, [Values(2, 128), WEIGHT, Values(4), SCALE], reference, sized=(1,))
]
