"""Programs and saved models whose sizes only a run can tell agree with NumPy or eager mode."""

import numpy as np
import pytest
from program_checks import building

import paddle
from paddle import static

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.standard_normal(shape).astype("float32")


@pytest.fixture(params=[True, False], ids=["json", "pdmodel"])
def reloaded(request, tmp_path):
    def save_and_load(function, shape):
        paddle.jit.save(function, tmp_path / "m", [static.InputSpec(shape)])
        return paddle.jit.load(tmp_path / "m")

    paddle.set_flags({"FLAGS_enable_pir_api": request.param})
    yield save_and_load
    paddle.set_flags({"FLAGS_enable_pir_api": True})


def test_squeeze_removes_a_named_axis_of_unknown_size(reloaded):
    x = normal(2, 3, 1, 5)
    model = reloaded(lambda x: x.squeeze(2).transpose([2, 0, 1]), [None, 3, None, None])
    np.testing.assert_array_equal(model(x), x[:, :, 0].transpose(2, 0, 1))
    assert "squeeze" in str(model.program())
    model = reloaded(lambda x: x.squeeze(1) - x.mean(1), [None, None, 3])
    np.testing.assert_array_equal(model(normal(2, 1, 3)).numpy(), np.zeros((2, 3)))
    for _ in range(3):
        with pytest.raises(ValueError, match=r"\[2, 2, 3\], but axis 1 must have size 1"):
            model(normal(2, 2, 3))


def test_squeeze_gives_the_rank_that_the_program_declares():
    with building() as program:
        x = static.data("x", [None, 1, 4])
        results = [x.squeeze(0), x.squeeze(), x.squeeze([0, 2])]
    assert [each.shape for each in results] == [[1, 4], [-1, 4], [1, 4]]
    fetched = static.Executor().run(program, {"x": normal(1, 1, 4)}, results)
    assert [each.shape for each in fetched] == [(1, 4)] * 3


def test_squeezing_a_size_that_depends_on_data_runs_eagerly():
    function = paddle.jit.to_static(lambda x: paddle.nonzero(x).squeeze())
    with pytest.warns(UserWarning, match="only a run can tell the rank"):
        assert function(paddle.to_tensor([0, 7])).tolist() == 1
    assert function(paddle.to_tensor([7, 7])).tolist() == [0, 1]
