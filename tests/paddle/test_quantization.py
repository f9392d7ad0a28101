import numpy as np
import pytest
from numpy.testing import assert_allclose

import paddle
from paddle import nn
from paddle.nn.quant import quant_layers
from paddle.nn.quant.format import LinearQuanter
from paddle.quantization import PTQ, QAT, ImperativeQuantAware, QuantConfig, quanter
from paddle.quantization.observers import (
    AbsmaxObserver,
    AbsmaxObserverLayer,
    GroupWiseWeightObserver,
)
from paddle.quantization.quanters import FakeQuanterWithAbsMaxObserver
from sampan.inference import quantize_model

X = np.random.default_rng(0).normal(size=(8, 2, 3, 3)).astype("float32")


@quanter("PerColumn")
class PerColumnLayer(AbsmaxObserverLayer):
    def _measure(self, magnitudes):
        return magnitudes.max(0)

    def quant_axis(self):
        return 1


def rounded(a, scale, high=127):
    return np.rint(a / scale * high).clip(-high - 1, high) * scale / high


def network():
    paddle.seed(0)
    return nn.Sequential(
        nn.Conv2D(2, 4, 3, 1, 1, padding_mode="reflect"), nn.ReLU(), nn.Flatten(), nn.Linear(36, 2)
    )


def by_qat(model):
    factory = FakeQuanterWithAbsMaxObserver()
    method = QAT(QuantConfig(factory, factory))
    return method.quantize(model), method.convert


def by_ptq(model):
    method = PTQ(QuantConfig(AbsmaxObserver(), AbsmaxObserver()))
    return method.quantize(model), method.convert


def by_the_older_interface(model):
    method = ImperativeQuantAware(weight_quantize_type="channel_wise_abs_max")
    return method.quantize(model), lambda model: model


@pytest.mark.parametrize("prepare", [by_qat, by_ptq, by_the_older_interface])
def test_a_quantized_model_is_close_and_exports(prepare, tmp_path):
    x = paddle.to_tensor(X)
    expected, (model, convert) = network()(x), prepare(network())
    for _ in range(40):
        model(x)
    out = (model := convert(model).eval())(x)
    assert 1e-4 < (out - expected).abs().max() < 0.1
    paddle.jit.save(model, path := str(tmp_path / "m"), [paddle.static.InputSpec([None, 2, 3, 3])])
    assert_allclose(paddle.jit.load(path)(x), out, atol=1e-5)
    with pytest.raises(ValueError, match="already quantized"):
        prepare(model.train())


@pytest.mark.parametrize("prepare", [by_qat, by_the_older_interface])
@pytest.mark.parametrize(
    "wrap", [lambda model: model, lambda model: paddle.jit.to_static(model, full_graph=True)]
)
def test_training_lowers_the_loss_and_tracks_the_scale(prepare, wrap):
    model, _ = prepare(network())
    optimizer, losses, call = paddle.optimizer.SGD(0.01, model.parameters()), [], wrap(model)
    for _ in range(10):
        losses.append(loss := call(paddle.to_tensor(X)).square().mean())
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
    assert losses[-1] < losses[0] / 2
    state = model.state_dict()
    scale = state.get("0.activation_quanter._scale", state.get("0._layer._fake_quant_input._scale"))
    weight = (0.9 ** np.arange(10)).sum()
    assert_allclose(scale, (0.9**10 + weight * abs(X).max()) / (0.9**10 + weight), 1e-5)


@pytest.mark.parametrize("remain_weight", [False, True])
@pytest.mark.parametrize(
    ("factory", "scale_of"),
    [
        (AbsmaxObserver(4), np.max),
        (globals()["PerColumn"](4), lambda w: w.max(0)),
        (GroupWiseWeightObserver(4, 3), lambda w: w.reshape(3, 3, 2).max(1).repeat(3, 0)),
    ],
)
def test_the_converted_arithmetic(factory, scale_of, remain_weight):
    paddle.seed(0)
    model, x = nn.Sequential(nn.Linear(9, 2)), X.reshape(16, 9)
    method, weight = PTQ(QuantConfig(AbsmaxObserver(), factory)), model[0].weight.numpy()
    observed = method.quantize(model)
    observed(paddle.to_tensor(x)), observed(paddle.to_tensor(x / 2))
    out = method.convert(observed, remain_weight=remain_weight)(paddle.to_tensor(x))
    assert_allclose(
        out, rounded(x, abs(x).max()) @ rounded(weight, scale_of(abs(weight)), 7), atol=1e-5
    )
    assert model[0].weight.tolist() == weight.tolist()


def test_a_name_beats_a_type_and_a_type_beats_the_parent():
    model = nn.Sequential(
        nn.Sequential(nn.Linear(1, 1), nn.ReLU(), nn.quant.Stub()), nn.Linear(1, 1), nn.ReLU()
    )
    config = QuantConfig(None, None)
    config.add_layer_config(model[0], AbsmaxObserver(2))
    config.add_type_config(nn.Linear, AbsmaxObserver(3))
    config.add_name_config(model[1].full_name(), weight=AbsmaxObserver(4))
    layers = dict(QAT(config).quantize(model).named_sublayers())
    assert {
        name: each.bit_length() for name, each in layers.items() if hasattr(each, "scales")
    } == {
        "0.0.activation_quanter": 3,
        "0.1._observer": 2,
        "0.2._observer": 2,
        "1.weight_quanter": 4,
    }


def test_the_older_interface_saves_the_levels_and_leaves_the_model(tmp_path):
    model, x, path = by_the_older_interface(network())[0], paddle.to_tensor(X), str(tmp_path / "m")
    model(x)
    keys, expected = list(model.state_dict()), model.eval()(x)
    ImperativeQuantAware().save_quantized_model(model, path, [x])
    assert_allclose((loaded := paddle.jit.load(path))(x), expected, atol=1e-5)
    filters = [each.numpy() for each in loaded.state_dict().values() if each.ndim == 4]
    assert [abs(each).max((1, 2, 3)).tolist() for each in filters] == [[127] * 4]
    assert list(model.state_dict()) == keys


def test_shared_weights_and_ids_survive():
    paddle.seed(0)
    model = nn.Sequential(nn.Embedding(4, 4), shared := nn.Linear(4, 4), shared)
    shared.weight, ids = model[0].weight, paddle.arange(4)
    observed, convert = by_ptq(model)
    expected = observed(ids)
    assert_allclose(convert(observed)(ids), expected, atol=0.03)


def test_transposed_convolutions_and_products():
    x, plain = paddle.to_tensor(X), nn.Conv2DTranspose(2, 3, 2, 2, output_padding=1)
    layer = quant_layers.QuantizedConv2DTranspose(plain, 16, 16, 0.9, "channel_wise_abs_max")
    assert_allclose(layer(x), plain(x), atol=1e-3)
    operand = rounded(X, abs(X).max())
    assert_allclose(quant_layers.QuantizedMatmul()(x, x), operand @ operand, atol=1e-5)


def test_what_would_be_wrong_is_reported():
    observed, convert = by_ptq(network())
    with pytest.warns(UserWarning, match="no observer has seen"):
        assert_allclose(convert(observed)(x := paddle.to_tensor(X)), network()(x))
    observed(x * np.nan)
    with pytest.raises(ValueError, match="NaN"):
        convert(observed)
    with pytest.raises(NotImplementedError, match="zero_point"):
        LinearQuanter(1.0, 3)
    with pytest.raises(TypeError, match="factory"):
        QuantConfig(AbsmaxObserver, None)


def test_a_layer_records_as_the_ops_that_paddleslim_walks():
    model = nn.Sequential(
        nn.Conv2D(2, 4, 3),
        nn.BatchNorm2D(4),
        nn.ReLU6(),
        nn.Flatten(),
        nn.Dropout(),
        nn.Linear(4, 2),
    )
    expected, program = model.eval()(paddle.to_tensor(X)), paddle.static.Program()
    paddle.enable_static()
    try:
        with (
            paddle.static.program_guard(program),
            paddle.base.dygraph.base._to_static_mode_guard_(),
        ):
            out = model(paddle.static.data("x", X.shape))
    finally:
        paddle.disable_static()
    conv, add, norm, *rest = program.global_block().ops
    types = "relu6 flatten_contiguous_range dropout matmul_v2 elementwise_add"
    assert [each.type for each in rest] == types.split()
    assert conv.input("Filter") == [model[0].weight.name]
    assert add.input_arg_names == [*conv.output("Output"), model[0].bias.name]
    assert norm.input("Mean") == [model[1]._mean.name]
    with paddle.static.scope_guard(paddle.static.Scope()):
        program.set_state_dict({each.name: each.numpy() for each in model.state_dict().values()})
        assert_allclose(
            paddle.static.Executor().run(program, {"x": X}, [out])[0], expected, atol=1e-5
        )


def test_a_quanter_that_calls_the_op_with_its_outputs():
    weight, scale = paddle.to_tensor(X, stop_gradient=False), paddle.zeros([8])
    blank = paddle.base.framework._create_tensor(weight.type, "out", X.shape, "float32")
    op = paddle._legacy_C_ops.fake_channel_wise_quantize_dequantize_abs_max
    out, _ = op(weight, blank, scale, "bit_length", 8, "quant_axis", 0)
    out.backward()
    assert_allclose(scale, largest := abs(X).max((1, 2, 3)))
    assert_allclose(out, rounded(X, largest[:, None, None, None]), atol=1e-6)
    assert_allclose(weight.grad, 1, 1e-6)


def test_a_loaded_layer_infers_in_integers_until_its_weights_change(tmp_path):
    paddle.seed(0)
    x, spec = paddle.randn([64, 64]), paddle.static.InputSpec([None, 64], name="x")
    paddle.jit.save(paddle.nn.Linear(64, 64), str(tmp_path / "m"), [spec])
    quantize_model(tmp_path / "m.pdmodel", tmp_path / "q.pdmodel", {"x": x.numpy()})
    loaded = paddle.jit.load(str(tmp_path / "q"))
    simulated = loaded(x)
    with paddle.no_grad():
        assert_allclose(loaded(x), simulated, atol=0.02)
        with pytest.raises(ValueError, match="int8 cannot"):
            loaded(x * np.nan)
        next(w for w in loaded.state_dict().values() if w.dtype == paddle.int8).zero_()
        assert (loaded(x) == loaded(x * 0)).all()
