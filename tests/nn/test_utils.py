import numpy as np
import pytest

from sampan import nn
from sampan.core import ops, seed
from sampan.nn import utils


@pytest.mark.parametrize("dim", [0, 1, None])
def test_weight_norm_scales_with_its_lengths_and_can_be_removed(dim):
    layer, x = nn.Linear(3, 2, bias_attr=False), ops.randn([4, 3])
    expected = layer(x).numpy()
    utils.weight_norm(layer, dim=dim)
    assert sorted(layer.state_dict()) == ["weight_g", "weight_v"]
    layer.weight_v.set_value(layer.weight_v * 5)
    layer.weight_g.set_value(layer.weight_g * 2)
    np.testing.assert_allclose(layer(x), 2 * expected, atol=1e-5)
    assert list(utils.remove_weight_norm(layer).state_dict()) == ["weight"]
    np.testing.assert_allclose(layer(x), 2 * expected, atol=1e-5)
    with pytest.raises(ValueError, match="has no weight norm"):
        utils.remove_weight_norm(layer)


def test_spectral_norm_brings_the_largest_singular_value_to_one():
    seed(0)
    layer = utils.spectral_norm(nn.Linear(4, 3), n_power_iterations=50)
    layer(ops.ones([1, 4]))
    weight = nn.SpectralNorm([4, 3], power_iters=50)(layer.weight_orig)
    for each in (layer.weight, weight):
        assert np.linalg.norm(each.numpy(), 2) == pytest.approx(1, 1e-3)


def test_parameters_go_to_a_vector_and_back():
    source, target = nn.Linear(2, 3), nn.Linear(2, 3)
    vector = utils.parameters_to_vector(source.parameters())
    utils.vector_to_parameters(vector, target.parameters())
    assert vector.shape == [9]
    np.testing.assert_array_equal(target.weight, source.weight)
