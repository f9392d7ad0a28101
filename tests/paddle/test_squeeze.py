"""A squeeze of an unknown size gives what eager code gives, or raises."""

import numpy as np
import pytest
from program_checks import building

import paddle
import paddle.nn.functional as F
from paddle import static
from paddle.static import InputSpec

RNG = np.random.default_rng(0)
FUNCTIONS = {
    "last": lambda x: x.squeeze(),
    "elementwise": lambda x: F.relu(x.squeeze() + 1),
    "linear": lambda x: F.softmax(F.linear(x.squeeze(), paddle.ones([4, 1]))),
    "first axis": lambda x: F.softmax(x.squeeze(), 0),
    "sum": lambda x: x.squeeze().sum(0),
    "index": lambda x: x.squeeze()[0],
    "concat": lambda x: paddle.concat([x.squeeze()] * 2),
    "unsqueeze": lambda x: x.squeeze().unsqueeze(0),
    "named": lambda x: x.squeeze(0),
    "named sum": lambda x: x.squeeze(0).sum(0),
    "named index": lambda x: x.squeeze(0)[0],
}


def normal(*shape):
    return RNG.standard_normal(shape).astype("float32")


def assert_same(actual, expected):
    assert list(actual.shape) == list(expected.shape)
    np.testing.assert_allclose(np.asarray(actual), expected.numpy(), 1e-5, 1e-6)


@pytest.fixture(params=[True, False], ids=["json", "pdmodel"])
def reloaded(request, tmp_path, set_flags):
    def save_and_load(function, *shapes):
        paddle.jit.save(function, tmp_path / "m", list(map(InputSpec, shapes)))
        return paddle.jit.load(tmp_path / "m")

    set_flags({"FLAGS_enable_pir_api": request.param})
    return save_and_load


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_every_way_of_running_a_model_agrees_with_eager_code(function, reloaded, tmp_path):
    model = reloaded(function, [None, 4])
    converted = [
        paddle.jit.to_static(function, [InputSpec([None, 4])], full_graph=f) for f in (False, True)
    ]
    predictor = paddle.inference.create_predictor(paddle.inference.Config(str(tmp_path)))
    for rows in (1, 3, 1, 2):
        x = paddle.to_tensor(normal(rows, 4), stop_gradient=False)
        expected = function(x)
        (wanted,) = paddle.grad(expected.square().sum(), x)
        for each in (model, *converted):
            assert_same((y := each(x)).detach(), expected)
            assert_same(paddle.grad(y.square().sum(), x)[0], wanted)
        with paddle.no_grad():
            assert_same(model(x), expected)
        assert_same(predictor.run([x.detach()])[0], expected)


def test_several_sizes_and_inputs(reloaded):
    def function(x, y):
        return (x + y).squeeze().cumsum(0)

    model = reloaded(function, [None, None, 2], [None, 1, 2])
    for a, b, c in [(1, 1, 1), (3, 1, 3), (1, 4, 1), (1, 4, 3), (3, 4, 1)]:
        x, y = paddle.to_tensor(normal(a, b, 2)), paddle.to_tensor(normal(c, 1, 2))
        assert_same(model(x, y), function(x, y))


def test_code_for_one_rank_is_saved_without_a_branch(reloaded):
    x = normal(2, 3, 1, 5)
    model = reloaded(lambda x: paddle.einsum("abc->cab", x.squeeze(2)), [None, 3, None, None])
    np.testing.assert_array_equal(model(x), x[:, :, 0].transpose(2, 0, 1))
    assert "branch" not in str(model.program())
    with pytest.raises(ValueError, match="must have size 1"):
        model(normal(2, 3, 2, 5))


def test_a_model_raises_if_a_computed_size_breaks_the_assumption(reloaded):
    model = reloaded(lambda x: F.softmax(x[1:].squeeze(), 0), [None, 4])
    x = paddle.to_tensor(normal(3, 4))
    assert_same(model(x), F.softmax(x[1:], 0))
    with pytest.raises(ValueError, match="axis 0 has size 1"):
        model(x[:2])


def test_a_loaded_model_serves_inside_another(reloaded):
    inner = reloaded(FUNCTIONS["last"], [None, 4])
    outer = reloaded(lambda x: inner(x).sum(0), [None, 4])
    for rows in (1, 3):
        x = paddle.to_tensor(normal(rows, 4))
        assert_same(outer(x), x.squeeze().sum(0))


def test_a_program_raises_only_where_the_rank_matters():
    with building() as program:
        x = static.data("x", [None, 1, 4])
        x.stop_gradient = False
        y = x.squeeze()
        harmless = F.softmax(F.linear(y * 2, paddle.ones([4, 2]))).mean()
        fetches = [x.squeeze(0), y, harmless, *static.gradients(harmless, x)]
        harmful = static.nn.cond(harmless > 0, lambda: y + 1, lambda: y).sum(0)
    feed = {"x": normal(1, 1, 4)}
    fetched = static.Executor().run(program, feed, fetches, use_prune=True)
    assert [each.shape for each in fetched] == [(1, 4), (1, 4), (), (1, 1, 4)]
    with pytest.raises(ValueError, match=r"squeeze\(\) would have removed it"):
        static.Executor().run(program, feed, [harmful])


def test_squeezing_a_size_that_depends_on_data_runs_eagerly():
    function = paddle.jit.to_static(lambda x: paddle.nonzero(x).squeeze())
    assert function(paddle.to_tensor([0, 7])).tolist() == 1
    assert function(paddle.to_tensor([7, 7])).tolist() == [0, 1]
