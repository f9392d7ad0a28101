"""Detectors' ops are saved as Paddle's own, and give the same when they are loaded."""

import numpy as np
import pytest
from model_files import V1, assert_same, one_op, op_types, predict, save

from sampan.core import to_tensor
from sampan.nn import functional as F
from sampan.nn.functional.detection import nms, proposals, roi
from sampan.nn.ops.segment import sequence_offsets

RNG = np.random.default_rng(0)
COUNTS, SIZES = np.int32([4, 5]), np.float32([[40, 50, 1], [30, 45, 2]])


def uniform(*shape):
    return RNG.random(shape, "float32")


def boxes(*shape):
    return np.concatenate([low := uniform(*shape, 2) * 20, low + uniform(*shape, 2) * 30], -1)


def collected(rois, scores, counts):
    levels = [rois, rois + 1], [scores, 1 - scores], [sequence_offsets(counts)] * 2
    return proposals.collect_fpn_proposals(*levels, 7)


RPN = uniform(2, 3, 2, 2), uniform(2, 12, 2, 2), SIZES, boxes(2, 2, 3), uniform(2, 2, 3, 4)
CASES = {
    "generate_proposals_v2": (
        lambda *x: proposals.generate_proposals(*x, 10, 5, return_rois_num=True),
        RPN,
    ),
    "generate_proposals": (
        lambda *x: proposals.generate_proposals_op(*x, 10, 5, 0.5, 9.0, 1.0, True, True),
        RPN,
    ),
    "distribute_fpn_proposals": (
        lambda x, n: proposals.distribute_fpn_proposals_op(
            x, sequence_offsets(n), 2, 5, 3, 9, True
        ),
        (boxes(9), COUNTS),
    ),
    "collect_fpn_proposals": (collected, (boxes(9), uniform(9, 1), COUNTS)),
    "matrix_nms": (
        lambda *x: nms.matrix_nms(*x, 0.1, 0.2, 5, 6, True, return_index=True),
        (boxes(2, 9), uniform(2, 3, 9)),
    ),
    "multiclass_nms3": (
        lambda x, s, n: nms.per_class_nms(x, s, sequence_offsets(n), 0.1, 4, 5, 0.3, True, 1.0, 0),
        (boxes(9, 3), uniform(9, 3), COUNTS),
    ),
    "psroi_pool": (
        lambda *x: [roi.psroi_pool(*x, 2, 0.2)],
        (uniform(2, 8, 7, 9), boxes(9), COUNTS),
    ),
    "grid_sampler": (
        lambda *x: [F.grid_sample(*x, align_corners=False)],
        (uniform(2, 3, 4, 5), uniform(2, 3, 3, 2)),
    ),
}


@pytest.mark.parametrize("type", CASES)
def test_a_round_trip(type, tmp_path):
    function, arrays = CASES[type]
    save(tmp_path / "m", lambda *x: list(function(*x)), *arrays)
    assert op_types(tmp_path / "m.pdmodel") & {type, "sampan_op"} == {type}
    expected = [y.numpy() for y in function(*map(to_tensor, arrays))]
    for suffix in ("pdmodel", "json"):
        assert_same(predict(tmp_path / f"m.{suffix}", *arrays), expected)


def test_paddle_1_divides_boxes_by_a_tensor_of_offsets(tmp_path):
    x = np.float32([1, 2]).reshape(2, 1, 1, 1) * np.ones((4, 4), "float32")
    inputs = {"X": x, "ROIs": np.float32([[0, 0, 2, 2]] * 3), "RoisLod": np.int64([0, 1, 3])}
    assert one_op(tmp_path, "roi_align", inputs, {}, V1).ravel().tolist() == [1, 2, 2]


def test_a_loop_over_images_indexes_with_a_counter_of_one_element(tmp_path):
    bounds = {"StartsTensorList": np.int32([1]), "EndsTensorList": np.int32([2])}
    attrs = {"axes": [0], "starts": [-1], "ends": [-1], "decrease_axis": [0]}
    assert one_op(tmp_path, "slice", {"Input": SIZES, **bounds}, attrs).tolist() == [30, 45, 2]
