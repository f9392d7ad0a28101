import numpy as np
import pytest
from sampling import assert_close

from sampan import kernels
from sampan.core import to_tensor
from sampan.core.ops.nn.norm import batch_norm, batch_norm_grad_op


@pytest.mark.parametrize(
    "shape", [(11, 5, 1031), (9, 27, 4401), (3, 4, 7), (9001, 3, 1), (301, 77, 1), (37, 1100, 1)]
)
def test_batch_norm_in_slices_is_accurate_and_the_same_on_any_number_of_threads(shape):
    rng = np.random.default_rng(0)
    # Only every other channel needs the second pass, around its mean.
    x = (rng.standard_normal(shape) + np.arange(shape[1])[:, None] % 2 * 300).astype("float32")
    dy = rng.standard_normal(shape).astype("float32")

    def run(dtype, threads):
        kernels.set_num_threads(threads)
        images = to_tensor(x, dtype)
        y, moments = batch_norm(images, None, None, 1, 1e-5)
        return [y, *batch_norm_grad_op(to_tensor(dy, dtype), images, None, moments, 1, 1e-5)]

    before = kernels.get_num_threads()
    try:
        runs = [run("float32", 1), run("float32", 3), run("float64", 1)]
    finally:
        kernels.set_num_threads(before)
    for alone, shared, exact in zip(*runs, strict=True):
        np.testing.assert_array_equal(alone.numpy(), shared.numpy())
        assert_close(alone, exact.numpy(), "float32")
