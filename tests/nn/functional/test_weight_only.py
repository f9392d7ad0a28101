import numpy as np
import pytest

from sampan.core import to_tensor
from sampan.nn.functional import weight_only as Q


def normal(*shape, dtype="float32"):
    return to_tensor(np.random.default_rng(shape).standard_normal(shape)).astype(dtype)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("group_size", [-1, 64, 128])
@pytest.mark.parametrize(("bits", "columns"), [(8, 1), (8, 291), (4, 2), (4, 294)])
def test_the_product_is_that_with_the_rounded_weight(bits, columns, group_size):
    weight, bias, algo = normal(320, columns), normal(columns), f"weight_only_int{bits}"
    packed, scale = Q.weight_quantize(weight, algo, group_size=group_size)
    assert packed.shape == [columns * bits // 8, 320]
    rounded = Q.weight_dequantize(packed, scale, algo, group_size=group_size).numpy()
    steps = scale.numpy() if group_size < 0 else scale.numpy().repeat(group_size, 0)[:320]
    assert (abs(rounded - weight.numpy()) <= steps * 0.501).all()
    for x in (normal(320), normal(7, 320), normal(2, 9, 320)):
        y = Q.weight_only_linear(x, packed, bias, scale, f"int{bits}", group_size=group_size)
        np.testing.assert_allclose(y, x.numpy() @ rounded.astype(float) + bias.numpy(), atol=1e-4)


def test_bytes_are_those_that_paddle_writes():
    weight = np.zeros((64, 16), "float16")
    weight[:6, 0] = 127, 0.5, 1.5, 2.5, -0.5, -2.5
    packed, scale = Q.weight_quantize(to_tensor(weight), arch=80)
    # As Paddle 3.3.1 gives them.
    wanted = [255, 128, 129, 128, 130, 128, 131, 128, 127, 128, 125, 128]
    assert packed.numpy().view("uint8")[0, :12].tolist() == wanted
    assert scale.dtype.label == "float16"
    np.testing.assert_array_equal(Q.weight_dequantize(packed, scale)[:, 1:], 0)


def test_llm_int8_keeps_outliers_exact():
    weight, x = normal(40, 7), normal(3, 40).numpy()
    x[0, 5] = 1000
    packed, scale = Q.weight_quantize(weight, "llm.int8")
    exact = x @ (packed.numpy().T * scale.numpy())
    errors = [
        abs(Q.llm_int8_linear(to_tensor(x), packed, None, scale, limit).numpy() - exact).max()
        for limit in (6.0, 2000.0)
    ]
    assert errors[0] < 0.2 < errors[1]
    np.testing.assert_array_equal(Q.apply_per_channel_scale(weight, scale), weight * scale)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda w, q, s: Q.weight_quantize(w[:60]), "multiple of 64"),
        (lambda w, q, s: Q.weight_quantize(w[0]), "matrix of floats"),
        (lambda w, q, s: Q.weight_quantize(w / 0), "holds inf"),
        (lambda w, q, s: Q.weight_quantize(w, "w4a8"), "algo is 'w4a8'"),
        (lambda w, q, s: Q.weight_quantize(w, arch=70), "arch is 70"),
        (lambda w, q, s: Q.weight_only_linear(w.T, q), "weight_scale is needed"),
        (lambda w, q, s: Q.weight_only_linear(w, q, None, s), "last sizes"),
        (lambda w, q, s: Q.weight_only_linear(w.T, w.T, None, s), "int8 matrix"),
        (lambda w, q, s: Q.weight_only_linear(w.T, q, None, s, "int4"), r"needs \[8\]"),
        (lambda w, q, s: Q.weight_only_linear(w.T, q, s[:2], s), "bias is"),
    ],
)
def test_bad_arguments_are_named(call, cause):
    weight = normal(64, 4)
    with pytest.raises(ValueError, match=cause):
        call(weight, *Q.weight_quantize(weight))
