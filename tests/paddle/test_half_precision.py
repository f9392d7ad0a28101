"""float32 kernels serve half precision, by any of their ways, and agree with themselves."""

import numpy as np
import pytest

import paddle
import paddle.nn.functional as F
from paddle.incubate.nn.functional import fused_rotary_position_embedding
from sampan import kernels
from sampan.core.backends.cpu import CpuBackend
from sampan.core.dispatch.op import registered_ops

IMAGES, ROWS = (5, 7, 47, 46), (3, 211, 130)


def batch_norm(x, weight, bias, training=True, layout="NCHW"):
    mean, variance = paddle.zeros_like(weight), paddle.ones_like(weight)
    y = F.batch_norm(x, mean, variance, weight, bias, training, data_format=layout)
    return y + (mean + variance).sum()


def ids(count, *shape):
    return paddle.to_tensor(np.random.default_rng(0).integers(0, count, shape))


def rotary(x, is_neox):
    sin, cos = (
        f(normal((1, 9, 1, 54), "bfloat16")).astype(x.dtype) for f in (paddle.sin, paddle.cos)
    )
    return fused_rotary_position_embedding(x, sin=sin, cos=cos, use_neox_rotary_style=is_neox)[0]


CASES = {
    "softmax": (F.softmax, ROWS),
    "softmax_middle": (lambda x: F.log_softmax(x, 1), IMAGES),
    "softmax_first": (lambda x: F.softmax(x, 0), ROWS),
    "softmax_strided": (lambda x: F.softmax(x.transpose([2, 0, 1])), ROWS),
    "cumsum": (lambda x: x.cumsum(-1), ROWS),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, [130], w, b), ROWS, (130,), (130,)),
    "layer_norm_plain": (lambda x: F.layer_norm(x, [47, 46]), IMAGES),
    "rms_norm": (lambda x, w: F.rms_norm(x, [130], w), ROWS, (130,)),
    "group_norm": (lambda x, w, b: F.group_norm(x, 3, 1e-5, w, b), (9, 6, 30, 31), (6,), (6,)),
    "batch_norm": (batch_norm, IMAGES, (7,), (7,)),
    "batch_norm_last": (lambda *x: batch_norm(*x, True, "NHWC"), IMAGES, (46,), (46,)),
    "frozen_batch_norm": (lambda *x: batch_norm(*x, False), IMAGES, (7,), (7,)),
    "max_pool": (lambda x: F.max_pool2d(x, 2), IMAGES),
    "avg_pool": (lambda x: F.avg_pool2d(x, 3, 2, 1), IMAGES),
    "overlapping_max_pool": (lambda x: F.max_pool2d(x, 3, 2, 1), IMAGES),
    "tiled_max_pool": (lambda x: F.max_pool2d(x, 2), (2, 3, 6, 46)),
    "global_pool": (lambda x: F.adaptive_avg_pool2d(x, 1), IMAGES),
    "adaptive_pool": (lambda x: F.adaptive_max_pool2d(x, 3), IMAGES),
    "upsample": (lambda x: F.interpolate(x, scale_factor=2, mode="bicubic"), (2, 3, 23, 21)),
    "resize_lines": (lambda x: F.interpolate(x, [70], mode="linear", data_format="NCW"), ROWS),
    "rfft": (lambda x: paddle.fft.rfft(x).real().astype(x.dtype), ROWS),
    "interpolate": (lambda x: F.interpolate(x, [50, 31], mode="bilinear"), IMAGES),
    "grid_sample": (F.grid_sample, IMAGES, (5, 9, 11, 2)),
    "convolution": (lambda x, w, b: F.conv2d(x, w, b, 2, 1), IMAGES, (4, 7, 3, 3), (4,)),
    "attention": (F.scaled_dot_product_attention, *[(2, 19, 3, 16)] * 3),
    "cross_entropy": (lambda x: F.cross_entropy(x * 2, ids(130, 3, 211)), ROWS),
    "nll_loss": (lambda x: F.nll_loss(x, ids(130, 211), reduction="none"), ROWS[1:]),
    "embedding": (lambda x: F.embedding(ids(211, 9, 50), x, 3), ROWS[1:]),
    "reflect": (lambda x: F.pad(x, [1, 2, 3, 0], "reflect").flip(-1), IMAGES),
    "prelu": (F.prelu, IMAGES, (7,)),
    "prelu_last": (lambda x, w: F.prelu(x, w, "NHWC"), IMAGES, (46,)),
    "prelu_shared": (F.prelu, IMAGES, (1,)),
    "rotary_halves": (lambda x: rotary(x, False), (2, 9, 3, 54)),
    "rotary_neighbors": (lambda x: rotary(x, True), (2, 9, 3, 54)),
    "cdist": (paddle.cdist, (2, 30, 5), (41, 5)),
}


def normal(shape, dtype):
    return paddle.to_tensor(np.random.default_rng(shape).standard_normal(shape)).astype(dtype)


def results(function, inputs, dtype):
    for x in inputs:
        x.stop_gradient = False
    y = function(*inputs)
    # Were it the input itself, a norm's gradient would be nothing but rounding error.
    seed = normal([2, *y.shape], dtype)[1]
    return [y, *paddle.grad(y, inputs, seed.astype(y.dtype))]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients_are_those_of_float32(name, dtype, monkeypatch):
    function, *shapes = CASES[name]
    inputs, bodies, run_body = [normal(shape, dtype) for shape in shapes], [], CpuBackend.run_body

    def noting(backend, op, *rest):
        bodies.append(op.name)
        return run_body(backend, op, *rest)

    monkeypatch.setattr(CpuBackend, "run_body", noting)
    wanted = results(function, [x.astype("float32") for x in inputs], dtype)
    without_kernel = {"cast", *bodies}
    found = results(function, inputs, dtype)
    assert set(bodies) <= without_kernel
    for ours, theirs in zip(found, wanted, strict=True):
        assert ours.dtype is inputs[0].dtype
        error = (4e-3 if dtype == "float16" else 3e-2) * float(theirs.abs().max())
        np.testing.assert_allclose(ours.astype("float32"), theirs.detach(), atol=error)


def test_blocks_give_the_same_bits_on_any_number_of_threads():
    function, *shapes = CASES["grid_sample"]
    original, found = kernels.get_num_threads(), []
    try:
        for count in (1, 3):
            kernels.set_num_threads(count)
            inputs = [normal(shape, "bfloat16") for shape in shapes]
            found.append([x.numpy().tobytes() for x in results(function, inputs, "bfloat16")])
    finally:
        kernels.set_num_threads(original)
    assert found[0] == found[1]


ROW_KERNELS = {
    "softmax": F.softmax,
    "log_softmax": F.log_softmax,
    "layer_norm": lambda x: F.layer_norm(x, x.shape[-1:]),
    "rms_norm": lambda x: F.rms_norm(x, x.shape[-1:], paddle.ones(x.shape[-1:], x.dtype)),
    "group_norm": lambda x: F.group_norm(x, 2),
    "batch_norm": lambda x: F.batch_norm(x, paddle.zeros([4]), paddle.ones([4]), None, None, True),
    "cross_entropy": lambda x: F.cross_entropy(x, ids(x.shape[-1], 3, 4), reduction="none"),
    "avg_pool": lambda x: F.avg_pool1d(x, 3, 1, 1),
}


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", ROW_KERNELS)
def test_rows_of_every_length_round_once(name, dtype):
    """The compiler may fuse other products than in float32, which seldom moves a rounding."""
    found, wanted = [], []
    for length in range(8, 50):
        x = normal((3, 4, length), dtype)
        # A softmax's gradient reads the rounded result.
        count = 1 if "softmax" in name else 2
        found += results(ROW_KERNELS[name], [x], dtype)[:count]
        wanted += results(ROW_KERNELS[name], [x.detach().astype("float32")], dtype)[:count]
    ours, theirs = (
        np.concatenate([x.detach().astype(dtype).astype("float32").numpy().ravel() for x in each])
        for each in (found, wanted)
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-2, atol=1e-6)
    assert (ours != theirs).mean() < 1e-3


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_arithmetic_on_every_value_rounds_once(dtype):
    every = paddle.arange(-(2**15), 2**15 - 5, dtype="int32").astype("int16").view(dtype)
    for other in (every.flip(0), every[::-1].roll(12345), normal((1,), dtype)):
        for function in (paddle.add, paddle.multiply, paddle.divide, paddle.maximum):
            wanted = function(every.astype("float32"), other.astype("float32")).astype(dtype)
            found = function(every, other)
            np.testing.assert_array_equal(found.astype("float32"), wanted.astype("float32"))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_argmax_and_argmin(dtype):
    x = normal(ROWS, dtype)
    for axis in (1, 2):
        np.testing.assert_array_equal(x.argmax(axis), x.astype("float32").numpy().argmax(axis))
        np.testing.assert_array_equal(x.argmin(axis), x.astype("float32").numpy().argmin(axis))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_dropout_keeps_the_elements_that_float32_does(dtype):
    x, results = normal(ROWS, dtype), []
    for each in (x, x.astype("float32")):
        paddle.seed(0)
        results.append(F.dropout(each, 0.3).astype(dtype).astype("float32"))
    np.testing.assert_array_equal(*results)


def test_an_op_that_writes_to_its_inputs_has_no_outputs():
    """That is how the adapter knows not to give its kernel copies."""
    for op in registered_ops().values():
        if any(each.is_mutated for each in op.parameters):
            assert op.body.__annotations__["return"] in ("None", None), op.name
