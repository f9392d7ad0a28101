"""Paddle cannot run these on a CPU, or only in 1.8, so the functions are the reference."""

import numpy as np
from model_files import one_op
from numpy.testing import assert_allclose

from sampan import static
from sampan.core import to_tensor
from sampan.inference import lod
from sampan.inference.convert import eager
from sampan.nn import functional as F

SCORES = np.sin(np.arange(20, dtype="float32")).reshape(5, 4)


def test_margin_cross_entropy(tmp_path):
    inputs = {"Logits": SCORES, "Label": np.int64([0, 1, 2, 3, 0])}
    attrs, outputs = {"margin2": 0.3, "scale": 8.0}, ["Loss", "Softmax"]
    expected = F.margin_cross_entropy(*map(to_tensor, inputs.values()), **attrs, reduction=None)
    loss = one_op(tmp_path, "margin_cross_entropy", inputs, attrs, outputs=outputs)
    assert_allclose(loss, expected.numpy(), 1e-5)


def test_ctc_over_a_lod(program):
    inputs = {
        "Logits": lod.lod_reset(to_tensor(SCORES), None, [0, 2, 5], False),
        "Label": lod.lod_reset(to_tensor([[1], [2], [3]], "int32"), None, [0, 1, 3], False),
    }
    loss = eager.call_by_slots(eager.LEGACY_OPS["warpctc"], inputs, {})["Loss"]
    padded = SCORES[[[0, 2], [1, 3], [0, 4]]], np.int32([[1, 0], [2, 3]]), [2, 3], [1, 2]
    expected = F.ctc_loss(*map(to_tensor, padded), reduction="none")
    actual, wanted = static.Executor().run(program, {}, [loss, expected])
    assert_allclose(actual, wanted[:, None], 1e-5)
