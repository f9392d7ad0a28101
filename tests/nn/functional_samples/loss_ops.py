import numpy as np
from sampling import Given, Sample, Values, indices
from scipy import special

from sampan.nn.ops import loss


def cross_entropy(logits, label, ignore_index, mean):
    return loss.cross_entropy(logits, label, ignore_index, mean)[0]


def cross_entropy_along(logits, label, axis, ignore_index, mean):
    return loss.cross_entropy_along(logits, label, axis, ignore_index, mean)[0]


def picked(x, label, ignore_index):
    result = np.zeros(label.shape)
    for position in np.ndindex(label.shape):
        if label[position] != ignore_index:
            result[position] = x[position][label[position]]
    return result


def placed(x, label, like, ignore_index):
    return np.eye(like.shape[-1])[label] * (x * (label != ignore_index))[..., None]


def expected_cross_entropy(logits, label, ignore_index, mean):
    each = -picked(special.log_softmax(logits, -1), label, ignore_index)
    return each.sum() / max((label != ignore_index).sum(), 1) if mean else each


def expected_along(logits, label, axis, *settings):
    return expected_cross_entropy(np.moveaxis(logits, axis, -1), label, *settings)


def expected_binary(p, label):
    return -label * np.log(p) - (1 - label) * np.log(1 - p)


CASES = [
    (Values(9, 37), indices(9, below=37), -100),
    (Values(3, 7, 3), indices(3, 7, below=3, dtype="int32"), 1),
    (Values(5), indices(below=5, dtype="uint8"), -100),
    (Values(2, 3), Given([-100, -100], "int64"), -100),
]
EXTREMES = Given([[1e30, 1e30, 0], [0, -500, -np.inf], [-np.inf] * 3])

SAMPLES = [
    *(
        Sample(cross_entropy, [*case, mean], expected_cross_entropy)
        for case in CASES
        for mean in (True, False)
    ),
    *(
        Sample(cross_entropy, [*case, True], expected_cross_entropy, dtypes=("float32",))
        for case in [
            (Values(41, 1003), indices(41, below=1003), 7),
            (EXTREMES, Given([0, 1, -1], "int64"), -1),
        ]
    ),
    Sample(cross_entropy, [Values(0, 3), indices(0, below=3), -1, False], expected_cross_entropy),
    *(
        Sample(cross_entropy_along, [Values(*shape), label, axis, 1, mean], expected_along)
        for shape, label, axis in [
            ((2, 3, 19), indices(2, 19, below=3), 1),
            ((4, 2), indices(2, below=4, dtype="int32"), 0),
        ]
        for mean in (True, False)
    ),
    *(Sample(loss.pick_class, list(case), picked) for case in CASES),
    Sample(loss.place_class, [Values(7), indices(7, below=3), Values(7, 3), 1], placed),
    Sample(
        loss.binary_cross_entropy,
        [Values(3, 5, low=0.1, high=0.9), Values(3, 5, low=0, high=1, differentiable=False)],
        expected_binary,
    ),
    Sample(
        loss.binary_cross_entropy,
        [Given([0, 1, 0, 1]), Given([0, 1, 1, 0])],
        lambda *_: np.array([0.0, 0, 100, 100]),
        differentiable=False,
    ),
]
