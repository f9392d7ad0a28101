import numpy as np
import pytest

from sampan import nn
from sampan.core import ops, to_tensor
from sampan.nn import functional as F

X = to_tensor([[1.0, 2, 4], [0, 1, -1], [3, 1, 2]])
RUNNING = ["weight", "bias", "_mean", "_variance"]


@pytest.mark.parametrize(
    ("layer", "keys", "suffixes"),
    [
        (nn.LayerNorm([2, 3]), ["weight", "bias"], "w_0 b_0"),
        (nn.LayerNorm(6, weight_attr=False), ["bias"], "b_0"),
        (nn.GroupNorm(2, 6), ["weight", "bias"], "w_0 b_0"),
        (nn.InstanceNorm2D(6), ["scale", "bias"], "w_0 b_0"),
        (nn.BatchNorm(6), RUNNING, "w_0 b_0 w_1 w_2"),
        (nn.BatchNorm3D(6), RUNNING, "w_0 b_0 w_1 w_2"),
        (nn.BatchNorm2D(6, weight_attr=False, bias_attr=False), RUNNING[2:], "w_0 w_1"),
    ],
)
def test_state_has_paddles_keys_names_and_starting_values(layer, keys, suffixes):
    state = layer.state_dict()
    assert list(state) == [key for key, _ in layer.named_parameters()] == keys
    for (key, value), suffix in zip(state.items(), suffixes.split(), strict=True):
        assert value.name == f"{layer.full_name()}.{suffix}"
        assert value.stop_gradient == key.startswith("_")
        assert value.tolist() == [key in ("weight", "scale", "_variance")] * 6


@pytest.mark.parametrize(
    ("make", "uses_batch"),
    [
        (lambda: nn.BatchNorm1D(3), True),
        (lambda: nn.BatchNorm1D(3).eval(), False),
        (lambda: nn.BatchNorm1D(3, use_global_stats=True), False),
        (lambda: nn.BatchNorm1D(3, use_global_stats=False).eval(), True),
        (lambda: nn.BatchNorm(3), True),
        (lambda: nn.BatchNorm(3).eval(), False),
        (lambda: nn.BatchNorm(3, is_test=True), False),
        (lambda: nn.BatchNorm(3, is_test=True).train(), True),
        (lambda: nn.BatchNorm(3, use_global_stats=True), False),
        (lambda: nn.BatchNorm(3, trainable_statistics=True).eval(), True),
    ],
)
def test_statistics_are_chosen_and_updated_as_in_paddle(make, uses_batch):
    layer = make()
    batch = [[-0.26726, 1.41418, 1.13555], [0.13333, 0.13333, 0.16667], [1.05556, 0.92222, 1.32222]]
    expected = batch if uses_batch else [[1, 2, 4], [0, 0, 0], [1, 1, 1]]
    actual = [each.tolist() for each in (layer(X)[0], layer._mean, layer._variance)]
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_the_old_layer_applies_its_activation():
    assert nn.BatchNorm(3, act="softmax")(X).tolist() == F.softmax(nn.BatchNorm(3)(X)).tolist()


def test_layers_for_single_samples_match_their_functions():
    x = ops.stack([X, X * X])
    for layer, expected in [
        (nn.LayerNorm([3, 3], 0.1), F.layer_norm(x, [3, 3], epsilon=0.1)),
        (nn.GroupNorm(1, 3, 0.1), F.layer_norm(x, [3, 3], epsilon=0.1)),
        (nn.InstanceNorm1D(3, 0.1), F.layer_norm(x, 3, epsilon=0.1)),
    ]:
        np.testing.assert_allclose(layer(x), expected, atol=1e-6)


def test_bad_statistics_leave_the_others_unchanged():
    mean = ops.zeros([3])
    with pytest.raises(ValueError, match=r"running_var has shape \[2\]"):
        F.batch_norm(X, mean, ops.ones([2]), training=True)
    assert mean.tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.LayerNorm(4)(X), r"\[3, 3\].*normalized_shape, \[4\]"),
        (lambda: nn.LayerNorm([1, 3, 3])(X), "normalized_shape"),
        (lambda: nn.LayerNorm(3)(X.astype("float64")), "float64 and weight is float32"),
        (lambda: nn.LayerNorm(3, -1.0)(X), "epsilon is -1"),
        (lambda: nn.BatchNorm1D(4)(X), r"weight has shape \[4\]"),
        (lambda: nn.BatchNorm1D(3, None)(X), "momentum is None"),
        (lambda: nn.BatchNorm2D(3)(X), "expected 4D input"),
        (lambda: nn.BatchNorm2D(3, data_format="NCL"), "data_format is 'NCL'"),
        (lambda: nn.BatchNorm(3)(X[0]), "channel axis"),
        (lambda: nn.BatchNorm(3, act="rulu"), "act is 'rulu'"),
        (lambda: nn.GroupNorm(2, 3)(X), "3 channels.*2 groups"),
        (lambda: nn.InstanceNorm1D(1)(X), r"weight has shape \[1\]"),
        (lambda: F.instance_norm(X, use_input_stats=False), "needs running_mean"),
        (lambda: F.normalize(X[0]), "axis is 1"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
