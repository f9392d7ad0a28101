import copy

import numpy as np
import pytest
from running import run, start, weight

from sampan import static

pytestmark = pytest.mark.usefixtures("program")


@pytest.mark.parametrize("read", [float, np.asarray, len, lambda x: x.numpy()])
def test_python_cannot_read_a_variable(read):
    with pytest.raises(TypeError, match="x, which has no values"):
        read(static.data("x", [None]))


def test_python_cannot_branch_on_a_condition():
    # Importing `paddle.fluid` makes other variables true, as they are wherever Paddle has it.
    with pytest.raises(TypeError, match="cannot test the truth"):
        bool(static.data("x", [1]) > 0)


def test_a_copy_of_a_parameter_starts_with_its_value_and_then_goes_its_own_way():
    original = weight()
    second = copy.deepcopy(original)
    start()
    original.set_value(np.zeros(3, "float32"))
    assert [each.tolist() for each in run([original, second])] == [[0, 0, 0], [2, 2, 2]]
