import numpy as np
import pytest
from running import X, run

from sampan import static
from sampan.core import ops
from sampan.static.ir.builder import current_builder
from sampan.static.static_mode import placeholder

pytestmark = pytest.mark.usefixtures("program")


def test_a_feed_of_any_rank_serves_ops_that_do_not_depend_on_it():
    y = placeholder("p", "float32", False) * 2 + 1
    for array in (X, X[0], X[None]):
        np.testing.assert_array_equal(run([y], p=array)[0], array * 2 + 1)
    with pytest.raises(ValueError, match="needs p, which was neither fed nor assigned"):
        run([y])


def test_an_op_that_was_built_for_an_axis_refuses_another_rank():
    y = placeholder("p", "float32", False).sum(0)
    with pytest.raises(ValueError, match="sum was built for a vector, but the fed p has 2 axes"):
        run([y], p=X)


@pytest.mark.parametrize("rows", [2, None])
def test_state_takes_the_shape_of_its_first_value(rows):
    kept = placeholder("p", "float32", True)
    current_builder().assign(kept, static.data("x", [rows, 3]) + 1)
    run([], x=X)
    np.testing.assert_array_equal(kept.get_value(), X + 1)


def test_a_branch_may_give_it_its_rank():
    result = placeholder("p", "float32", False)
    static.cond(
        static.data("n", []) > 0, lambda: current_builder().assign(result, ops.ones([2, 2]))
    )
    assert run([result], n=1.0)[0].tolist() == [[1, 1], [1, 1]]
