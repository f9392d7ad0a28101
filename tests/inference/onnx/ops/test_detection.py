"""Detection ops on crowded scenes, and on scenes in which nothing is found."""

import numpy as np
import pytest
from onnx_checks import assert_agrees, op_types

from sampan.core import DType, ops, to_tensor
from sampan.core.dispatch.shape_inference import Spec
from sampan.nn.functional.detection import nms, proposals
from sampan.nn.functional.detection.roi_ops import roi_align
from sampan.nn.ops.segment import sequence_offsets

RNG = np.random.default_rng(0)


def floats(*shape):
    return RNG.random(shape, "float32")


def boxes(*shape):
    corners = floats(*shape, 2) * 40
    # Clipping leaves some without an area.
    return np.concatenate([corners, corners + 8 + floats(*shape, 2) * 30], -1).clip(0, 34).round()


def scenes():
    sizes = [(2, 60, 1.0), (1, 7, 1.0), (3, 20, 0.31), (2, 9, 0.0)]
    return [[boxes(n, count), floats(n, 4, count) * top] for n, count, top in sizes]


@pytest.mark.parametrize("opset", [13, None])
@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize(("top_k", "keep"), [(-1, -1), (10, 12), (1000, 3)])
def test_multiclass_nms(top_k, keep, normalized, opset):
    def function(boxes, scores):
        return nms.multiclass_nms(boxes, scores, 0.3, top_k, keep, 0.4, normalized, 1.0, 1)

    assert "NonMaxSuppression" in op_types(assert_agrees(function, *scenes(), opset=opset))


@pytest.mark.parametrize("is_gaussian", [False, True])
@pytest.mark.parametrize(("top_k", "keep"), [(-1, -1), (10, 12)])
def test_matrix_nms(top_k, keep, is_gaussian):
    settings = (0.3, top_k, keep, 0.2, is_gaussian, 2.0, 0, False)
    assert_agrees(lambda *inputs: nms.matrix_nms_op(*inputs, *settings), *scenes())


def test_nms_by_category():
    feeds = [[boxes(n), floats(n), RNG.integers(0, 3, n)] for n in (50, 1, 0)]
    assert_agrees(lambda b, s, c: [nms.nms(b, 0.3, s, c, [0, 2]), nms.nms(b, 0.3)], *feeds)


@pytest.mark.parametrize("least", [0.3, 2.0], ids=["some", "none"])
def test_a_two_stage_detector(least):
    weight = to_tensor(floats(3 * 2 * 2, 15) - 0.5)

    def function(features, scores, deltas, sizes, anchors):
        rois, _, counts = proposals.generate_proposals(
            scores,
            deltas,
            sizes,
            anchors,
            ops.ones_like(anchors),
            40,
            15,
            0.6,
            4.0,
            1.0,
            False,
            True,
        )
        levels, restore, parts = proposals.distribute_fpn_proposals(
            rois, 2, 5, 3, 24, False, counts
        )
        pooled = [
            roi_align(features, level, sequence_offsets(part), (2, 2), 0.1, 0, True)
            for level, part in zip(levels, parts, strict=True)
        ]
        head = (ops.concat(pooled)[restore.flatten()].flatten(1) @ weight).reshape([0, 3, 5])
        moved, chances = rois.unsqueeze(1) + head[..., :4], head[..., 4].sigmoid()
        settings = (least, -1, 10, 0.5, True, 1.0, -1)
        return nms.per_class_nms(moved, chances, sequence_offsets(counts), *settings)

    def feed(n, height, width):
        maps = floats(n, 3, height, width), floats(n, 2, height, width), floats(n, 8, height, width)
        return [*maps, np.full((n, 2), 70, "float32"), boxes(height, width, 2)]

    shapes = [-1, 3, -1, -1], [-1, 2, -1, -1], [-1, 8, -1, -1], [-1, 2], [-1, -1, 2, 4]
    specs = [Spec(shape, DType.FLOAT32) for shape in shapes]
    model = assert_agrees(function, feed(2, 6, 7), feed(1, 3, 2), specs=specs)
    assert {"RoiAlign", "NonMaxSuppression"} <= op_types(model)
