import numpy as np
import pytest
from model_files import assert_same, predict
from program_checks import building

from sampan import inference, io, static
from sampan.core import to_tensor
from sampan.nn import functional as F

IMAGE = np.random.default_rng(0).standard_normal((2, 3, 5, 7)).astype("float32")


@pytest.mark.parametrize(
    "function",
    [
        lambda x: [F.adaptive_avg_pool2d(x, [None, 2])],
        lambda x: [F.adaptive_max_pool2d(x, [2, None])],
        lambda x: F.max_pool2d(x, 3, 2, "SAME", return_mask=True),
        lambda x: F.max_pool2d(x, 2, 3, 1, return_mask=True, ceil_mode=True),
        lambda x: [F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, divisor_override=4)],
    ],
)
def test_settings_that_paddles_ops_lack_are_saved_at_any_size(function, tmp_path):
    with building():
        x = static.data("x", [None, 3, None, None])
        inference.save_inference_model(tmp_path / "m", x, list(function(x)))
    ops = io.read_program(tmp_path / "m.pdmodel").blocks[0].ops
    assert min(size for op in ops for size in op.attrs.get("ksize", ())) > 0
    for image in (IMAGE, IMAGE[..., 1:, 1:]):
        assert_same(predict(tmp_path / "m", image), function(to_tensor(image)))
