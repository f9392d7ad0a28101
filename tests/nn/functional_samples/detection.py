import numpy as np
from sampling import Given, Sample, Values

from sampan.nn.functional.detection import boxes, masks, nms, proposals, roi, targets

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


def position_sensitive(x, *_):
    """The box covers the image, whose quarters are the bins."""
    means = x.reshape(2, 2, 2, 2, 2, 2, 3).mean((4, 6))
    return np.einsum("cijij->cij", means)[None]


ONE_GROUP, BOTH = Given([0, 3], "int64"), np.stack([CORNERS, CORNERS], 1)
TRUTH = Given(CORNERS[1:2]), Given([0, 1], "int64"), Given([[0]], "int32"), Given([[20, 20, 1]])
LIMITS = 0.2, -1, -1, 0.3, True, 1, -1

SAMPLES = [
    *(
        Sample(
            nms.greedy_nms,
            [Given(CORNERS), Given(offsets, "int64"), threshold, eta, normalized, limit, True],
            lambda *_, kept=kept: [np.array(kept, bool)],
            returns="bool",
            **FIXED,
        )
        for offsets, threshold, eta, normalized, limit, kept in [
            ([0, 3], 0.3, 1.0, True, -1, [1, 0, 1]),
            ([0, 1, 1, 3], 0.3, 1.0, True, 1, [1, 1, 0]),
            ([0, 3], 0.4, 1.0, False, -1, [1, 0, 1]),
            ([0, 3], 0.6, 0.5, True, -1, [1, 0, 1]),
        ]
    ),
    Sample(
        nms.nms_decay,
        [Given(CORNERS), ONE_GROUP, None, True],
        lambda *_: [[1, 14 / 23, 1]],
        **FIXED,
    ),
    Sample(
        nms.nms_decay,
        [Given(CORNERS), ONE_GROUP, 2.0, False],
        lambda *_: [[1, np.exp(-2 * (16 / 34) ** 2), 1]],
        **FIXED,
    ),
    Sample(
        nms.matrix_nms,
        [Given([CORNERS]), Given([[[0.9, 0.46, 0.5]]]), 0.1, 0.2, -1, -1],
        lambda *_, **__: [
            [[0, 0.9, *CORNERS[0]], [0, 0.5, *CORNERS[2]], [0, 0.28, *CORNERS[1]]],
            [3],
            [[0], [2], [1]],
        ],
        {"background_label": -1, "return_index": True},
        returns=[None, "int32", "int32"],
        **FIXED,
    ),
    Sample(
        nms.per_class_nms,
        [Given(BOTH), Given([[0.5, 0.1], [0.6, 0.1], [0.7, 0.3]]), ONE_GROUP, *LIMITS],
        lambda *_: [
            [[0, 0.6, *CORNERS[1]], [0, 0.7, *CORNERS[2]], [1, 0.3, *CORNERS[2]]],
            [2, 4, 5],
            [3],
        ],
        returns=[None, "int64", "int64"],
        **FIXED,
    ),
    Sample(
        proposals.generate_proposals,
        [
            Given([[[[0.5, 0.9, 0.7]]]]),
            Given(np.zeros((1, 4, 1, 3))),
            Given([[8, 20]]),
            *[Given(CORNERS.reshape(1, 3, 1, 4))] * 2,
        ],
        lambda *_, **__: [[CORNERS[1], [7, 6, 9, 8]], [[0.9], [0.7]], [2]],
        {"nms_thresh": 0.3, "return_rois_num": True},
        returns=[None, None, "int32"],
        **FIXED,
    ),
    Sample(
        proposals.distribute_fpn_proposals_op,
        [Given(CORNERS), Given([0, 1, 3], "int64"), 1, 2, 2, 4, False],
        lambda *_: [CORNERS[2:], CORNERS[:2], [0, 1], [1, 1], [[1], [2], [0]]],
        returns=[None, None, "int64", "int64", "int32"],
        **FIXED,
    ),
    Sample(
        proposals.collect_fpn_proposals,
        [
            [Given(CORNERS[:2]), Given(CORNERS[2:])],
            [Given([[0.1], [0.9]]), Given([[0.5]])],
            [Given([0, 1, 2], "int64"), Given([0, 1, 1], "int64")],
            2,
        ],
        lambda *_: [CORNERS[[2, 1]], [1, 1]],
        returns=[None, "int64"],
        **FIXED,
    ),
    # In whole pixels, the first two boxes overlap by 16/34.
    Sample(
        targets.anchor_targets,
        [None, Given(CORNERS), *TRUTH, 8, 0.5, 0.0, 0.4, 0.3],
        lambda *_: [
            [0, 1, 2],
            [0, 0, -1],
            [3],
            [0, 1],
            [[0.2, 0.2, 0, 0], [0] * 4],
            np.ones((2, 4)),
            [2],
        ],
        returns=[*["int64"] * 4, None, None, "int64"],
        **FIXED,
    ),
    Sample(
        targets.proposal_targets,
        [None, Given(CORNERS), ONE_GROUP, *TRUTH, 4, 0.5, 0.4, (0.0, 0.4), False],
        lambda *_: [CORNERS[[1, 0, 2]], [0, 0, -1], [[0] * 4, [0.2, 0.2, 0, 0], [0] * 4], [3]],
        returns=[None, "int64", None, "int64"],
        **FIXED,
    ),
    Sample(
        masks.mask_targets,
        [
            Given([[0, 0], [2, 0], [2, 4], [0, 4]]),
            [Given([0, end], "int64") for end in (1, 1, 4)],
            Given([True], "bool"),
            *(Given(CORNERS), ONE_GROUP, Given([2, 0, 0], "int32"), TRUTH[3], 4),
        ],
        lambda *_: [[0], [[1, 1, 0, 0] * 4], [1]],
        returns=["int64", "int32", "int64"],
        **FIXED,
    ),
    # A box with no width has no samples.
    Sample(
        roi.roi_align,
        [Values(1, 2, 4, 4), Given([[1, 1, 1, 3]], differentiable=False), Given([1], "int32"), 2],
        lambda *_: [np.zeros((1, 2, 2, 2))],
        **FIXED,
    ),
    Sample(
        roi.psroi_pool,
        [Values(1, 8, 4, 6), Given([[0, 0, 5, 3]], differentiable=False), Given([1], "int32"), 2],
        position_sensitive,
        **WIDE,
    ),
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
        nms.suppress,
        [Given(CORNERS), Given([0.5, 0.9, 0.7]), None, 0.3],
        lambda *_: [[1, 2]],
        returns="int64",
        **FIXED,
    ),
    Sample(
        nms.multiclass_nms,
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
