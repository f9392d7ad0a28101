import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import paddle
from paddle import nn
from paddle.incubate import nn as fused
from paddle.incubate.nn import functional

ARRAYS = X, RESIDUAL, WEIGHT, BIAS = [
    np.random.default_rng(seed).normal(size=shape)
    for seed, shape in enumerate([(2, 3, 4), (2, 3, 4), 4, 4])
]


def test_norms():
    x, residual, weight, bias = map(paddle.to_tensor, ARRAYS)
    total = X + BIAS + RESIDUAL
    expected = total / np.sqrt((total**2).mean(2, keepdims=True) + 0.1) * WEIGHT
    y, summed = functional.fused_rms_norm(x, weight, bias, 0.1, 2, bias, residual)
    assert_allclose([y - bias, summed], [expected, total])
    assert_allclose(functional.fused_rms_norm_ext(summed, weight, 0.1)[0], expected)
    levels, _ = functional.fused_rms_norm(summed, weight, None, 0.1, 2, None, None, 2, 0, 127, -127)
    assert levels.tolist() == np.rint(expected * 254).clip(-127, 127).tolist()

    y, _, mean, variance = functional.fused_layer_norm(summed, weight, bias, 0.1, begin_norm_axis=2)
    assert_allclose([mean, variance], [total.mean(2).ravel(), total.var(2).ravel()])
    normal = (total - total.mean(2, keepdims=True)) / np.sqrt(total.var(2, keepdims=True) + 0.1)
    assert_allclose(y, normal * WEIGHT + BIAS)
    layer = fused.FusedBiasDropoutResidualLayerNorm(4, epsilon=0.1).astype("float64").eval()
    assert_allclose(layer(x + bias, residual), normal)


def test_activations():
    x, _, weight, bias = map(paddle.to_tensor, ARRAYS)
    gate, value = np.split(X + BIAS, 2, -1)
    for method, curve in [("swiglu", special.expit), ("geglu", special.ndtr)]:
        out = functional.fused_bias_act(x, bias, act_method=method)
        assert_allclose(out, gate * curve(gate) * value)
    out = functional.fused_linear_activation(x, weight.diag(), bias, activation="relu")
    assert_allclose(out, np.maximum(X * WEIGHT + BIAS, 0))


@pytest.mark.parametrize("is_before", [False, True])
def test_the_encoder_layer_equals_the_unfused_one(is_before):
    paddle.seed(0)
    plain = nn.TransformerEncoderLayer(4, 2, 6, normalize_before=is_before).eval()
    layer = fused.FusedTransformerEncoderLayer(4, 2, 6, normalize_before=is_before).eval()
    for parameter in plain.parameters():
        parameter.set_value(paddle.randn(parameter.shape))
    maps = [getattr(plain.self_attn, f"{name}_proj") for name in "qkv"]
    values = [
        paddle.stack([each.weight.T for each in maps]),
        paddle.stack([each.bias for each in maps]),
        *(
            p
            for part in (
                plain.self_attn.out_proj,
                plain.norm1,
                plain.linear1,
                plain.linear2,
                plain.norm2,
            )
            for p in part.parameters()
        ),
    ]
    for parameter, value in zip(layer.parameters(), values, strict=True):
        parameter.set_value(value.reshape(parameter.shape))
    x, mask = paddle.to_tensor(X, "float32"), paddle.ones([3, 3], "bool").tril()
    assert_allclose(layer(x, mask), expected := plain(x, mask), atol=1e-4)
    _, cache = layer(x[:, :2], mask[:2, :2], paddle.zeros([2, 2, 2, 0, 2]))
    assert_allclose(layer(x[:, 2:], cache=cache)[0], expected[:, 2:], atol=1e-4)


def test_model_parallelism_is_refused():
    with pytest.raises(NotImplementedError, match="nranks=2"):
        fused.FusedFeedForward(4, 8, nranks=2)
