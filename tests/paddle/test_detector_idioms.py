"""What PaddleDetection, which is older than 0-D tensors, asks of a function that it exports."""

import numpy as np
import pytest

import paddle
from paddle import _legacy_C_ops, static
from paddle.base.layer_helper import LayerHelper

BOXES = np.float32([[0, 0, 10, 10], [1, 1, 10, 10], [20, 20, 90, 90]])


def exported(function, folder, *shapes):
    specs = [static.InputSpec(shape) for shape in shapes]
    paddle.jit.save(paddle.jit.to_static(function, specs, full_graph=True), str(folder / "m"))
    return paddle.jit.load(str(folder / "m"))


def test_the_output_of_an_appended_op_has_its_shape(tmp_path):
    def corners(boxes, scores):
        helper = LayerHelper("matrix_nms")
        out = helper.create_variable_for_type_inference("float32")
        limits = {"score_threshold": 0.5, "nms_top_k": -1, "keep_top_k": 1, "background_label": -1}
        helper.append_op("matrix_nms", {"BBoxes": boxes, "Scores": scores}, {"Out": out}, limits)
        return out[:, 2:]

    model = exported(corners, tmp_path, [1, None, 4], [1, 1, None])
    found = model(paddle.to_tensor(BOXES[None]), paddle.to_tensor([[[0.6, 0.7, 0.9]]]))
    assert found.tolist() == BOXES[2:].tolist()


def test_elements_are_collected_in_a_loop(tmp_path):
    def at_least_one(counts):
        chosen, doubled = [], []
        for at in range(counts.shape[0]):
            count = paddle.ones([1]) if counts[at] == 0 else counts[at]
            chosen.append(count)
            doubled.append(counts[at][0] * 2)
        return paddle.concat(chosen), paddle.concat(doubled)

    counts = paddle.to_tensor([3.0, 0.0, 2.0])
    for function in (at_least_one, exported(at_least_one, tmp_path, [None])):
        assert [each.tolist() for each in function(counts)] == [[3, 1, 2], [6, 0, 4]]


def test_only_the_first_element_of_a_number_exists():
    with pytest.raises(IndexError, match="too many"):
        paddle.paddle.zeros([])[1]


def test_the_old_call_gives_the_index_before_the_counts():
    levels = "min_level", 2, "max_level", 3, "refer_level", 3, "refer_scale", 50
    rois, restore, counts = _legacy_C_ops.distribute_fpn_proposals(
        paddle.to_tensor(BOXES[::-1].copy()), paddle.to_tensor([1, 2], "int32"), 2, 2, *levels
    )
    assert [each.tolist() for each in rois] == [BOXES[1::-1].tolist(), BOXES[2:].tolist()]
    assert restore.tolist() == [[2], [0], [1]]
    assert [each.tolist() for each in counts] == [[0, 2], [1, 0]]


def test_a_saved_model_edits_a_box_that_may_be_a_stand_in(tmp_path):
    class Scaler(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.stand_in = paddle.ones([1, 2])

        def forward(self, boxes):
            kept = boxes[boxes[:, 0] > 0]
            if kept.shape[0] == 0:
                kept = self.stand_in
            kept[:, 1:] = kept[:, 1:] * 3
            return kept

    paddle.jit.save(Scaler(), str(tmp_path / "m"), [paddle.static.InputSpec([None, 2])])
    model = paddle.jit.load(str(tmp_path / "m"))
    assert model(paddle.full([2, 2], 2.0)).tolist() == [[2, 6]] * 2
    assert [model(paddle.zeros([2, 2])).tolist() for _ in range(2)] == [[[1, 3]]] * 2
