"""Paddle's ops, called by name through `_C_ops`, `_legacy_C_ops` and `LayerHelper`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import paddle
from paddle import _C_ops, _legacy_C_ops, nn, static
from paddle.base.layer_helper import LayerHelper
from sampan.inference.convert import eager
from sampan.static.static_mode import recording_into

X = np.arange(6, dtype="float32").reshape(2, 3)


def x(**settings):
    return paddle.to_tensor(X, **settings)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: _C_ops.matmul(x(), x(), False, True), X @ X.T),
        (lambda: _C_ops.sum(x(), [1], None, True), X.sum(1, keepdims=True)),
        (lambda: _C_ops.slice(x(), [1], [1], [3], [1], []), X[:, 1:]),
        (lambda: _C_ops.split_with_num(x(), 3, 1)[2], X[:, 2:]),
        (lambda: _C_ops.argmax(x(), 1, False, paddle.int64), [2, 2]),
        (lambda: _C_ops.argmax(x(), 1, False, True, paddle.int64), 5),
        (lambda: _C_ops.reshape(x(), [3, 2]), X.reshape(3, 2)),
        (lambda: _C_ops.final_state_full([2], 3.0, paddle.float32, paddle.CPUPlace()), [3, 3]),
        (lambda: _C_ops.argsort(x(), "axis", 1, "descending", True)[1], [[2, 1, 0]] * 2),
        (lambda: _C_ops.elementwise_add(x(), x()[:, 0], "axis", 0), X + X[:, :1]),
        (lambda: _legacy_C_ops.reshape2(x(), paddle.to_tensor([6]))[0], X.ravel()),
        (lambda: _legacy_C_ops.reduce_sum(x(), "use_mkldnn", False), X.sum(0)),
        (lambda: _legacy_C_ops.cast(x() / 2, "out_dtype", 3), X // 2),
        (lambda: _legacy_C_ops.lookup_table_v2(x(), paddle.to_tensor([1])), X[1:]),
        (lambda: paddle.fluid.core.ops.mean(x()), [2.5]),
    ],
)
def test_a_call(call, expected):
    np.testing.assert_array_equal(call().numpy(), expected, strict=False)
    assert call().shape == list(np.shape(expected))


def test_each_order_names_only_what_its_op_has():
    for name, orders in _C_ops._ORDERS.items():
        known = {each.name for each in eager.PIR_OPS[name].parameters} | eager.HINTS
        assert set(orders.split()) - {"|", "place", "output", "seed"} <= known, name


def test_an_underscore_edits_in_place():
    edited = x()
    assert _C_ops.scale_(edited, 2.0, 1.0, True) is edited
    assert_allclose(edited, 2 * X + 1)


def test_an_optimizer_op_updates_its_inputs():
    weight, velocity = x(stop_gradient=False), paddle.ones([2, 3])
    rate = paddle.to_tensor([0.1])
    _C_ops.momentum_(weight, x(), velocity, rate, None, 0.5, False, "", 0.0, False, 1.0)
    assert_allclose(velocity, 0.5 + X)
    assert_allclose(weight.numpy(), X - 0.1 * (0.5 + X), rtol=1e-6)
    assert weight.is_leaf


def test_what_is_not_offered_is_named():
    assert not hasattr(_C_ops, "no_such_op")
    with pytest.raises(NotImplementedError, match="fuse_relu"):
        _legacy_C_ops.relu(x(), "fuse_relu", True)
    with pytest.raises(NotImplementedError, match="fix_seed"):
        _legacy_C_ops.dropout(x(), "fix_seed", True)
    with pytest.raises(ValueError, match="input X is missing"):
        LayerHelper("relu").append_op("relu")
    with pytest.raises(TypeError, match="takes x"):
        _C_ops.relu(x(), x())


class Scaled(nn.Layer):
    def __init__(self):
        super().__init__()
        self.weight = self.create_parameter([3], default_initializer=nn.initializer.Constant(2))

    def forward(self, x):
        out = self._helper.create_variable_for_type_inference(x.dtype)
        self._helper.append_op("elementwise_mul", {"X": [x], "Y": self.weight}, {"Out": [out]})
        return out


@pytest.mark.parametrize("settings", [None, {}, {"full_graph": True}])
def test_a_layer_appends_an_op_that_has_gradients(settings):
    layer = Scaled() if settings is None else paddle.jit.to_static(Scaled(), **settings)
    (out := layer(x())).sum().backward()
    assert_allclose(out.numpy(), 2 * X)
    assert_allclose(layer.weight.grad, X.sum(0))


def test_an_output_may_stop_gradients():
    helper = LayerHelper("relu")
    out = helper.create_variable_for_type_inference("float32", stop_gradient=True)
    helper.append_op("relu", {"X": x(stop_gradient=False)}, {"Out": out})
    assert out.stop_gradient


def test_a_layer_function_builds_a_program():
    def dense(input, act, param_attr):
        helper = LayerHelper("dense", **locals())
        weight = helper.create_parameter(helper.param_attr, [3, 1], helper.input_dtype())
        out = helper.create_variable_for_type_inference(helper.input_dtype())
        helper.append_op(type="mul", inputs={"X": input, "Y": weight.name}, outputs={"Out": out})
        return helper.append_activation(helper.append_bias_op(out))

    main, startup = static.Program(), static.Program()
    with static.program_guard(main, startup), recording_into(main):
        y = dense(static.data("x", [None, 3]), "tanh", nn.initializer.Constant(0.1))
        assert [op.type for op in main.global_block().ops] == ["mul", "elementwise_add", "tanh"]
        (_, grad), _ = static.append_backward(y.sum())
    with static.scope_guard(static.Scope()):
        static.Executor().run(startup)
        found, slope = static.Executor().run(main, {"x": X}, [y.name, grad])
    assert_allclose(found, np.tanh(X.sum(1, keepdims=True) / 10), rtol=1e-5)
    assert_allclose(slope, X.T @ (1 - found**2), rtol=1e-4)


def test_a_converted_function_shows_which_inputs_it_uses(tmp_path):
    specs = {name: static.InputSpec([None, 3], name=name) for name in ("used", "idle")}
    function = paddle.jit.to_static(
        lambda given: [given["idle"] + 1, given["used"] * 2][1], [specs]
    )
    pruned = function.main_program.clone()._prune(targets=function.outputs)
    assert [op.input_arg_names[0] for op in pruned.global_block().ops] == ["used"]
    assert not pruned.global_block().has_var("idle")
    paddle.jit.save(function, tmp_path / "model", [{"used": specs["used"]}])
    assert_allclose(paddle.jit.load(tmp_path / "model")(x()).numpy(), 2 * X)
    with pytest.raises(ValueError, match="used is left out"):
        paddle.jit.save(function, tmp_path / "model", [{"idle": specs["idle"]}])


def test_dropouts_result_is_not_taken_for_paddle_2s_pair():
    x = paddle.ones([2, 3])
    result = paddle._C_ops.dropout(x, None, 0.0, True, "upscale_in_train", 0, False)
    assert (result + 1)[0].tolist() == (2 * result[0, ...]).tolist() == [2, 2, 2]
    for misread in (lambda: result[0], lambda: [*result]):
        with pytest.raises(TypeError, match="SAMPAN_PADDLE_VERSION"):
            misread()
