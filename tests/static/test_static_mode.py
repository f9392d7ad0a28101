import numpy as np
import pytest
from numpy.testing import assert_allclose
from running import X, run, weight

from sampan import static
from sampan.core import ops, to_tensor

pytestmark = pytest.mark.usefixtures("program")


class TestBuilding:
    def test_unknown_sizes_pass_through_ops_and_differ_between_runs(self):
        y = (static.data("x", [None, 3]) + 1).sum(1)
        assert y.shape == [-1]
        for rows in (X, X[:1], X):
            assert_allclose(run([y], x=rows)[0], rows.sum(1) + 3)

    def test_sizes_may_come_from_the_data(self):
        x, count = static.data("x", [None, 3]), static.data("count", [1], "int64")
        rows, columns = ops.shape(x)[0], ops.shape(x)[1]
        turned, cut = x.reshape([columns, rows]), x[:, :count] + ops.ones([rows, count])
        assert (turned.shape, cut.shape) == ([3, -1], [-1, -1])
        results = run([turned, cut, x[x > 3]], x=X, count=np.array([2]))
        assert [each.tolist() for each in results] == [
            X.reshape(3, 2).tolist(),
            (X[:, :2] + 1).tolist(),
            [4, 5],
        ]

    def test_an_edit_in_place_leaves_earlier_readers_and_the_feed_alone(self):
        x = static.data("x", [2, 3])
        before = x * 1
        x[0] = 9
        x.add_(before).unsqueeze_(0)
        fed = to_tensor(X)
        assert [each.tolist() for each in run([before, x], x=fed)] == [
            X.tolist(),
            [[[9, 10, 11], [6, 8, 10]]],
        ]
        assert fed.tolist() == X.tolist()

    def test_listing(self, program):
        (static.data("x", [None, 3]) * weight()).sum(1)
        assert [operator.type for operator in program.global_block().ops] == ["multiply", "sum"]
        assert "multiply.tmp_0: float32[-1, 3] = multiply(x, w)" in str(program)


def test_a_second_declaration_must_repeat_the_first(program):
    x = static.data("x", [None, 2])
    assert static.data("x", [-1, 2]) is x
    with pytest.raises(ValueError, match=r"x is wanted for .*\[3\].* taken by .*\[-1, 2\]"):
        static.data("x", [3])
