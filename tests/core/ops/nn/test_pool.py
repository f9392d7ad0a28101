import numpy as np
import pytest
from sampling import check_kernels

from sampan.core import to_tensor
from sampan.core.ops.nn.pool import max_pool_grad_op


@pytest.mark.parametrize("count", [1, 7, 16, 27])
def test_the_first_maximum_or_nan_of_a_window_gets_its_gradient(count):
    rng = np.random.default_rng(count)
    x = rng.choice([-np.inf, -0.0, 0.0, 1.0, np.inf, np.nan], (2, 3, 6, 2 * count))
    operands = [to_tensor(each, "float32") for each in (rng.random((2, 3, 3, count)), x)]
    check_kernels(lambda: max_pool_grad_op(*operands, (2, 2), (2, 2), (0,) * 4, False, False))
