import numpy as np
import pytest

from sampan.core import ops, to_tensor
from sampan.core.ops.binary import accumulate


@pytest.fixture(autouse=True)
def checking(set_flags):
    set_flags({"FLAGS_check_nan_inf": True})


def test_the_op_and_the_users_line_are_named():
    with pytest.raises(RuntimeError, match=r"(?s)log: the output .* 1 NaN.*test_nan_check\.py"):
        to_tensor([1.0, -1.0]).log()


def test_a_mask_of_minus_infinity_passes():
    assert (ops.full([1], -np.inf) + 1).item() == -np.inf


def test_a_bad_write_is_undone():
    total = to_tensor([3e38])
    with pytest.raises(RuntimeError, match="the new value of total"):
        accumulate(total, total.clone())
    assert total.isfinite().item()


def test_a_higher_level_only_warns(set_flags):
    set_flags({"FLAGS_check_nan_inf_level": 1})
    with pytest.warns(RuntimeWarning, match="1 Inf"):
        assert ops.zeros([1]).reciprocal().item() == np.inf
