import numpy as np
import pytest
from planning import floats, trace
from running import run

from sampan import static
from sampan.core import ops, to_tensor
from sampan.core.ops.matmul import linear
from sampan.core.ops.nn.softmax import softmax
from sampan.static.ir.builder import current_builder
from sampan.static.runtime.runner import Runner

AGNOSTIC = {
    "elementwise": lambda y: abs(y * 2),
    "broadcast": lambda y: y + ops.ones([4]),
    "linear": lambda y: linear(y, ops.ones([4, 2])),
    "softmax": lambda y: softmax(y, y.ndim - 1),
    "last axis": lambda y: y.sum(-1),
    "all axes": lambda y: y.mean(),
    "flatten": lambda y: y.flatten(),
    "reshape": lambda y: y.reshape([-1, 2]),
}


@pytest.mark.parametrize("function", AGNOSTIC.values(), ids=AGNOSTIC)
def test_an_op_that_needs_no_rank_gives_the_eager_result_at_any_size(function):
    def model(x):
        return current_builder().ranks.as_output(function(x.squeeze()))

    runner = Runner(trace(model, floats(3, 1, 4)))
    for rows in (3, 1):
        x = to_tensor(floats(rows, 1, 4))
        (actual,), expected = runner([x]), function(x.squeeze())
        assert actual.shape == expected.shape
        np.testing.assert_allclose(actual, expected, rtol=1e-5)


@pytest.mark.parametrize(
    "function",
    [
        lambda y: y.sum(0),
        lambda y: ops.logcumsumexp(y, 0),
        lambda y: static.cond(y.sum() > 0, lambda: y + 1, lambda: y).sum(0),
    ],
)
def test_any_other_op_raises_where_eager_code_would_have_removed_the_axis(program, function):
    result = function(static.data("x", [None, 1, 4]).squeeze())
    assert run([result], x=floats(3, 1, 4))[0].shape[-1] == 4
    with pytest.raises(ValueError, match=r"squeeze\(\) would have removed it"):
        run([result], x=floats(1, 1, 4))


def test_a_named_axis_goes_and_must_have_size_one(program):
    result = static.data("x", [None, 4]).squeeze(0) + 1
    assert run([result], x=floats(1, 4))[0].shape == (4,)
    with pytest.raises(ValueError, match="axis 0"):
        run([result], x=floats(2, 4))
