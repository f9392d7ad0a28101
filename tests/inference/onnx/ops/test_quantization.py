import numpy as np
import onnx
import pytest
from onnx_checks import assert_agrees, export, run, session_of, specs_of

from sampan.core import to_tensor
from sampan.nn import functional as F
from sampan.nn.ops.quantization import dequantize, quantize

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("to_even", [False, True])
@pytest.mark.parametrize("bits", [4, 8, 16])
def test_halves_and_the_ends_of_the_range(bits, to_even):
    high = 2 ** (bits - 1) - 1
    x = np.float32([*np.arange(-130, 130, 0.5), -high - 1, -2 * high, 2 * high])
    scale = to_tensor([float(high)])
    assert_agrees(lambda x: [quantize(x, scale, None, bits, to_even)], [x])


@pytest.mark.parametrize("to_even", [False, True])
def test_a_convolution_becomes_pairs_with_8_bit_weights(to_even):
    weight = to_tensor(RNG.standard_normal((8, 5, 7, 7), "float32"))
    scales, scale = weight.abs().max([1, 2, 3]), to_tensor([2.5])

    def rounded(x, scale, axis):
        return dequantize(quantize(x, scale, axis, 8, to_even), scale, axis, 8)

    def function(x):
        return [F.conv2d(rounded(x, scale, None), rounded(weight, scales, 0))]

    x = RNG.standard_normal((2, 5, 9, 9), "float32")
    model = export(function, specs_of([x]))
    nodes = [node for node in model.graph.node if node.op_type not in ("Clip", "Identity")]
    assert [node.op_type for node in nodes] == ["QuantizeLinear", *["DequantizeLinear"] * 2, "Conv"]
    assert nodes[0].input[1:] == nodes[1].input[1:]
    largest = max(model.graph.initializer, key=lambda each: len(each.raw_data))
    assert (largest.data_type, largest.dims) == (onnx.TensorProto.UINT8, weight.shape)
    (actual,), (expected,) = run(session_of(model), x), function(to_tensor(x))
    np.testing.assert_allclose(actual, expected.numpy(), atol=1e-4)


def test_products_of_levels_keep_their_weights_in_8_bits():
    """Older models quantize a layer's input, and dequantize only its result."""
    filters, matrix = (
        to_tensor(RNG.integers(-127, 128, s), "float32") for s in [(6, 5, 3, 3), (7, 60)]
    )
    scale = to_tensor([2.5])

    def function(x):
        y = F.conv2d(quantize(x, scale, None, 8, False), filters)
        y = quantize(dequantize(y, scale / 4096, None, 8), scale, None, 8, False)
        return [dequantize(y @ matrix, scale, None, 8)]

    x = RNG.standard_normal((2, 5, 9, 9), "float32")
    model = export(function, specs_of([x]))
    stored = [each.data_type for each in model.graph.initializer if len(each.dims) > 1]
    assert stored == [onnx.TensorProto.UINT8] * 2
    np.testing.assert_allclose(
        run(session_of(model), x)[0], function(to_tensor(x))[0].numpy(), 1e-5
    )


def test_the_runtimes_integer_kernels_do_not_saturate():
    weight, scale, wide = (
        to_tensor(np.ones((8, 8, 1, 1), "float32")),
        to_tensor([1.0]),
        to_tensor([8.0]),
    )

    def rounded(x, scale):
        return dequantize(quantize(x, scale, None, 8, True), scale, None, 8)

    def function(x):
        return [rounded(F.conv2d(rounded(x, scale), rounded(weight, scale)), wide)]

    assert_agrees(function, [np.ones((1, 8, 4, 4), "float32")])


@pytest.mark.parametrize(("input_bits", "weight_bits"), [(0, 8), (8, 0), (4, 4), (8, 4), (6, 8)])
@pytest.mark.parametrize(
    ("product", "x_shape", "weight_shape"),
    [
        (F.linear, (2, 5, 128), (128, 16)),
        (lambda x, weight, bias: x.matmul(weight, False, True) + bias, (10, 128), (16, 128)),
        (F.conv2d, (2, 16, 5, 5), (16, 16, 3, 3)),
        (F.conv2d_transpose, (2, 16, 3, 3), (16, 16, 2, 2)),
    ],
)
def test_the_runtime_rounds_nothing_more(product, x_shape, weight_shape, input_bits, weight_bits):
    """Its optimizer would quantize the rest of a layer that is quantized in part."""
    rng = np.random.default_rng(0)
    weight, bias = (to_tensor(rng.standard_normal(s, "float32") / 9) for s in (weight_shape, 16))

    def rounded(x, limit, bits):
        scale = to_tensor([limit])
        return dequantize(quantize(x, scale, None, bits, True), scale, None, bits) if bits else x

    def function(x):
        y = product(rounded(x, 3.0, input_bits), rounded(weight, 0.4, weight_bits), bias)
        return [rounded(y, 5.0, 8)]

    x = rng.standard_normal(x_shape, "float32")
    model = assert_agrees(function, [x], specs=specs_of([x]))
    largest = max(model.graph.initializer, key=lambda each: len(each.raw_data))
    assert (largest.data_type == onnx.TensorProto.UINT8) == bool(weight_bits)
