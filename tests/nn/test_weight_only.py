import numpy as np
import pytest

from sampan import nn
from sampan.core import to_tensor
from sampan.nn.ops.weight_only import weight_only_linear_op
from sampan.nn.weight_only import WeightOnlyLinear, quantize_weights


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, "float32")


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("rows", [1, 7, 20])
@pytest.mark.parametrize(("bits", "error"), [(8, 0.01), (4, 0.15)])
def test_a_large_feature_on_a_level_row_adds_no_error(bits, error, rows):
    weight, bias, x = normal(128, 70), normal(70), normal(rows, 128)
    weight[5], weight[9], x[:, 5] = 2 + weight[5] / 1000, 0.5, 300
    layer = WeightOnlyLinear(to_tensor(weight), to_tensor(bias), bits)
    y = layer(to_tensor(x)).numpy()
    assert np.sqrt(np.mean((y - (x @ weight + bias)) ** 2)) < error * np.sqrt(128)
    settings = layer.bias, bits, layer.group_size, layer.row_scale, layer.row_mean
    by_body = weight_only_linear_op.body(
        to_tensor(x), layer.quant_weight, layer.weight_scale, *settings
    )
    np.testing.assert_allclose(y, by_body, rtol=1e-5)


def network():
    shared, hooked = nn.Linear(64, 64), nn.Linear(64, 64)
    hooked.register_forward_post_hook(lambda layer, inputs, output: -output)
    return nn.Sequential(nn.Linear(3, 64), shared, nn.Sequential(shared), hooked, nn.Linear(64, 5))


def test_plain_layers_are_replaced_and_their_state_loads():
    model, other, x = network(), network(), to_tensor(normal(2, 3))
    wanted = model(x).numpy()
    assert quantize_weights(model) == quantize_weights(other) == ["1", "4"]
    assert model[1] is model[2][0]
    assert "in_features=64, out_features=5, bits=8" in repr(model)
    np.testing.assert_allclose(model(x), wanted, atol=0.03 * abs(wanted).max())
    other.set_state_dict(model.state_dict())
    np.testing.assert_array_equal(other(x), model(x))
    assert quantize_weights(network(), bits=4) == ["1"]


def test_a_transformer_still_runs():
    model, x = nn.TransformerEncoderLayer(64, 4, 128, 0.0), to_tensor(normal(2, 5, 64))
    wanted = model(x).numpy()
    assert len(quantize_weights(model)) == 6
    np.testing.assert_allclose(model(x), wanted, atol=0.1)


def test_bad_arguments_are_named_and_change_nothing():
    model = network()
    model[4].weight.set_value(np.full((64, 5), np.nan, "float32"))
    for call, cause in [
        (lambda: quantize_weights(model), "holds nan"),
        (lambda: quantize_weights(model, bits=3), "bits is 3"),
        (lambda: quantize_weights(model, group_size=32), "group_size is 32"),
        (lambda: quantize_weights(model[1]), "cannot replace itself"),
        (lambda: WeightOnlyLinear(model[1].bias), "matrix of floats"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
    assert isinstance(model[1], nn.Linear)
