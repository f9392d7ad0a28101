"""Custom operators are ordinary ops in every mode."""

import numpy as np
import pytest

import paddle
from paddle import static

X = np.array([[-4, 3], [1, -2]], "float32")
SLOPES = np.where(X < 0, 0.5, 1)


def leaf(values):
    return paddle.to_tensor(values, stop_gradient=False)


def test_two_orders_of_gradient(operators):
    x = leaf(X)
    (first,) = paddle.grad(operators.leaky(x, 0.5).square().sum(), x, create_graph=True)
    np.testing.assert_allclose(first, 2 * X * SLOPES**2)
    np.testing.assert_allclose(paddle.grad(first.sum(), x)[0], 2 * SLOPES**2)


@pytest.mark.parametrize("wrap", [lambda f: f, paddle.jit.to_static])
@pytest.mark.parametrize("has_factor", [False, True])
def test_gradients_of_lists_optionals_and_edits(operators, wrap, has_factor):
    def function(a, b, factor):
        joined, _ = operators.join([a, b], factor)
        operators.add_to(joined, paddle.concat([b, a]))
        return joined.sum()

    a, b, factor = leaf(X), leaf(X[:1]), leaf(5.0) if has_factor else None
    wrap(function)(a, b, factor).backward()
    assert {*a.grad.numpy().ravel(), *b.grad.numpy().ravel()} == {7 if has_factor else 3}
    assert not has_factor or factor.grad == X.sum() + X[0].sum()


def test_an_op_without_a_gradient_says_so(operators):
    with pytest.raises(RuntimeError, match="faulty"):
        operators.faulty(leaf(X[0]), "same").sum().backward()


@pytest.fixture
def x():
    paddle.enable_static()
    with static.program_guard(static.Program(), static.Program()):
        variable = static.data("x", [None, 2])
        variable.stop_gradient = False
        yield variable
    paddle.disable_static()


def test_programs_export_and_the_predictor(operators, x, tmp_path):
    y = operators.leaky(x * 1, 0.5) + 1
    with pytest.warns(UserWarning, match="only Sampan"):
        static.save_inference_model(str(tmp_path / "m"), [x], [y], static.Executor())
    (grad,) = static.gradients(y, x)
    for _ in range(3):
        np.testing.assert_allclose(
            static.Executor().run(feed={"x": X}, fetch_list=[grad])[0], SLOPES
        )
    predictor = paddle.inference.create_predictor(paddle.inference.Config(str(tmp_path), "m"))
    predictor.get_input_handle("x").copy_from_cpu(X)
    predictor.run()
    output = predictor.get_output_handle(predictor.get_output_names()[0])
    np.testing.assert_allclose(output.copy_to_cpu(), X * SLOPES + 1)


def test_py_func(x):
    seen, y = [], x.block.create_var("y", [-1, 2], "float32")
    static.py_func(np.tanh, x, y, lambda y, grad: grad * (1 - y * y), x)
    static.py_func(seen.append, y, None)
    results = static.Executor().run(feed={"x": X}, fetch_list=[y, *static.gradients(y, x)])
    np.testing.assert_allclose(
        [*results, *seen], [np.tanh(X), np.cosh(X) ** -2, np.tanh(X)], atol=1e-6
    )
