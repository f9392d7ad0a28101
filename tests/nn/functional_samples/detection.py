import numpy as np
from sampling import Given, Sample, Values

from sampan.nn.functional.detection import boxes

WIDE = {"dtypes": ("float32", "float64")}
FIXED = {**WIDE, "differentiable": False}
# The first two overlap by 9/23, and the last stands apart.
CORNERS = np.array([[0, 0, 4, 4], [1, 1, 5, 5], [7, 6, 9, 10]], float)


def decoded(priors, variance, codes, _):
    codes, sides = codes * variance, priors[:, 2:] - priors[:, :2]
    centres = (priors[:, :2] + priors[:, 2:]) / 2 + codes[..., :2] * sides
    return np.concatenate([centres + s * np.exp(codes[..., 2:]) * sides / 2 for s in (-1, 1)], -1)


def priors(*_):
    sides = np.array([[2, 2], [4, 1]]) / 2
    centres = np.array([[[2, 2], [6, 2]]])[:, :, None]
    grid = np.concatenate([centres - sides, centres + sides], -1) / [8, 4, 8, 4]
    return grid, np.broadcast_to([0.1, 0.1, 0.2, 0.2], grid.shape)


SAMPLES = [
    Sample(
        boxes.box_iou, [Given(CORNERS), Given(CORNERS[1])], lambda *_: [[9 / 23, 1, 0]], **FIXED
    ),
    Sample(
        boxes.box_coder,
        [Given(CORNERS), [0.1, 0.1, 0.2, 0.2], Values(2, 3, 4), "decode_center_size"],
        decoded,
        differentiable=False,
        **WIDE,
    ),
    Sample(boxes.prior_box, [Values(1, 1, 1, 2), Values(1, 1, 4, 8), 2, None, 4], priors, **FIXED),
    Sample(
        boxes.suppress,
        [Given(CORNERS), Given([0.5, 0.9, 0.7]), None, 0.3],
        lambda *_: [[1, 2]],
        returns="int64",
        **FIXED,
    ),
    Sample(
        boxes.multiclass_nms,
        [Given([CORNERS]), Given([[[1, 1, 1], [0.5, 0.9, 0.1]]]), 0.2, -1, -1, 0.3, True, 1, 0],
        lambda *_: [[[1, 0.9, 1, 1, 5, 5]], [1], [1]],
        returns=[None, "int64", "int64"],
        **FIXED,
    ),
    Sample(
        boxes.bipartite_match,
        [Given([[0.9, 0.8, 0.6], [0.7, 0.3, 0.1]]), Given([0, 2], "int64"), 0.5],
        lambda *_: [[[0, 1, 0]], [[0.9, 0.3, 0.6]]],
        returns=["int64", None],
        **FIXED,
    ),
]
