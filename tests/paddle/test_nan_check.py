"""FLAGS_check_nan_inf."""

import concurrent.futures
import inspect

import numpy as np
import pytest
from gradient_checks import differentiable_rows, run_backward
from sampling import load_table

import paddle
from paddle import base, static


@pytest.fixture(autouse=True)
def checking():
    paddle.set_flags({"FLAGS_check_nan_inf": True})
    with static.program_guard(static.Program(), static.Program()), static.scope_guard(base.Scope()):
        yield
    paddle.disable_static()
    paddle.set_flags({"FLAGS_check_nan_inf": False, "FLAGS_check_nan_inf_level": 0})


def here():
    return f'{__file__}", line {inspect.currentframe().f_back.f_lineno}'


def message_of(function, *args, **kwargs):
    with pytest.raises(RuntimeError) as caught:
        function(*args, **kwargs)
    assert type(caught.value) is RuntimeError
    return str(caught.value)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16"])
def test_the_error_has_the_op_the_counts_and_the_line(dtype):
    x = paddle.to_tensor([-1, -2, 0, 1], dtype)
    message, line = message_of(lambda: paddle.log(x)), here()
    assert message.startswith(f"log: the output ({dtype}[4]) has 2 NaN and 1 Inf among 4 elements")
    assert line in message


def test_a_bad_input_is_named():
    layer = paddle.nn.Linear(2, 1, "w")
    layer.weight.set_value(np.float32([[np.inf], [1]]))
    assert "input weight w (float32[2, 1]) has 0 NaN and 1 Inf" in message_of(
        layer, paddle.ones([1, 2])
    )


def test_backward_names_the_forward_op():
    x = paddle.to_tensor([0.0, 1.0], stop_gradient=False)
    y, line = paddle.sqrt(x), here()
    assert f"{line}, for the gradient of sqrt" in message_of(y.sum().backward)
    assert x.grad is None


def test_every_thread_is_checked():
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        assert "log: " in message_of(pool.submit(paddle.log, paddle.zeros([1])).result)


def test_an_update_that_overflows_leaves_the_parameter():
    weight = paddle.create_parameter([2], "float32", "w")
    before = weight.tolist()
    (weight * 1e30).sum().backward()
    step = paddle.optimizer.SGD(1e30, [weight]).step
    assert message_of(step).startswith("sgd_update: the new value of params w ")
    assert weight.tolist() == before


def test_a_program_names_the_variable_and_keeps_its_parameters():
    paddle.enable_static()
    weight = static.create_parameter([2], "float32", "w")
    product = static.data("x", [2]) * weight * weight
    root, line = paddle.sqrt(product), here()
    paddle.optimizer.Adam().minimize(root.sum())
    executor = static.Executor()
    executor.run(static.default_startup_program())
    paddle.set_flags({"FLAGS_check_nan_inf": False})
    for _ in range(3):
        executor.run(feed={"x": np.float32([1, 1])})
    paddle.set_flags({"FLAGS_check_nan_inf": True})
    before = np.array(weight.get_value())

    forward = message_of(executor.run, feed={"x": np.float32([1, -1])})
    assert forward.startswith("sqrt: the output (float32[2]) has 1 NaN and 0 Inf")
    assert line in forward
    assert root.name in forward
    backward = message_of(executor.run, feed={"x": np.float32([1, 0])})
    assert f"{line}, for the gradient of sqrt" in backward
    np.testing.assert_array_equal(weight.get_value(), before)


def test_masks_pass():
    model = paddle.nn.Transformer(8, 2, 1, 1, 8)
    x = paddle.randn([2, 3, 8])
    y = model(x, x, tgt_mask=model.generate_square_subsequent_mask(3))
    y.sum().backward()
    assert y.isfinite().all()


def test_a_bad_tensor_can_be_looked_into_and_mended():
    x = paddle.to_tensor([1.0, np.nan, np.inf])
    assert x[1:].isfinite().tolist() == [False, False]
    assert paddle.nan_to_num(x, posinf=2).tolist() == [1, 0, 2]


def test_a_level_above_zero_only_warns():
    paddle.set_flags({"FLAGS_check_nan_inf_level": 1})
    with pytest.warns(RuntimeWarning, match="log: the output"):
        assert paddle.zeros([1]).log().tolist() == [-np.inf]


def test_no_function_raises_a_false_alarm():
    table = load_table("functional_samples")
    for row in differentiable_rows(table, "float32").values():
        if all(np.isfinite(array).all() for _, array in row.arrays("float32")):
            grads, _ = run_backward(row, "float32")
            assert all(grad.isfinite().all() for grad in grads)
