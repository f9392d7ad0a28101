"""What the table's small rows do not reach: packs, split groups, long lists and the fallbacks."""

import numpy as np
import pytest
from sampling import assert_close

import paddle
from paddle import nn
from paddle.nn import functional as F
from sampan.core.ops.fused import optimizer as updates
from sampan.core.places import using_device
from sampan.cuda import cublas, cudnn
from sampan.cuda.kernels import attention, conv
from sampan.kernels import _native


def compare(function, *shapes, dtype="float32", slack=10, center=0):
    """Compare results and gradients with the CPU's, in float32 on the same values."""
    rng, found = np.random.default_rng(0), []
    values = [paddle.to_tensor(rng.normal(center, 1, shape)).astype(dtype) for shape in shapes]
    for device, own in (("gpu", dtype), ("cpu", "float32")):
        with using_device(device):
            inputs = [paddle.to_tensor(x, own, stop_gradient=False) for x in values]
            y = function(*inputs)
            weights = paddle.arange(y.size).reshape(y.shape).astype("float32").cos()
            weights = (weights * 16).round() / 16  # Half precision holds these exactly.
            found.append([y, *paddle.grad((y.astype("float32") * weights).sum(), inputs)])
    for at, (actual, expected) in enumerate(zip(*found, strict=True)):
        assert actual.place.is_gpu_place()
        assert_close(actual, expected, dtype, slack if dtype == "float32" else 1, f"result {at}")


def batch_norm(x, weight, bias, layout="NCHW"):
    statistics = [paddle.ones(weight.shape) for _ in range(2)]
    return F.batch_norm(x, *statistics, weight, bias, training=True, data_format=layout)


def cross_entropy(x):
    return F.cross_entropy(x, paddle.arange(len(x)) % 5, ignore_index=1)


HALF_AND_SINGLE = pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])


@HALF_AND_SINGLE
@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda x, y: F.gelu(x) * y, [(3, 5, 64), (5, 1)]),
        (lambda x, y: x[1:, 3:] + y, [(9, 35), (32,)]),
        (lambda x: x.transpose([5, 3, 1, 4, 0, 2]) * 2, [(2, 3, 2, 3, 2, 3)]),
        (lambda x: x.mean(), [(70000,)]),
        (lambda x: x.sum(0), [(600, 40)]),
        (lambda x: x.sum([0, 2]), [(300, 3, 32)]),
        (lambda x: x.max([0, 2, 4]), [(3, 2, 3, 2, 4)]),
        (lambda x: F.softmax(x), [(3, 4104)]),
        (lambda x: F.log_softmax(x, 1), [(2, 70, 33)]),
        (cross_entropy, [(300, 24)]),
        (lambda x, w, b: F.layer_norm(x, [48], w, b), [(2, 300, 48), (48,), (48,)]),
        (batch_norm, [(70, 2, 32, 32), (2,), (2,)]),
        (batch_norm, [(4, 3, 14, 14), (3,), (3,)]),
        (lambda *x: batch_norm(*x, "NHWC"), [(8, 7, 7, 40), (40,), (40,)]),
        (lambda x: F.avg_pool2d(x, 3, 2, 1) + F.adaptive_avg_pool2d(x, [5, 6]), [(2, 3, 9, 11)]),
        (lambda x: paddle.concat(paddle.split(x, 11, 1)[::-1], 0), [(3, 44)]),
    ],
)
def test_larger_layouts(function, shapes, dtype):
    compare(function, *shapes, dtype=dtype)


def test_norms_keep_their_digits_far_from_zero():
    compare(batch_norm, (70, 2, 32, 32), (2,), (2,), center=1e4, slack=100)
    compare(lambda x: F.layer_norm(x, [64]), (5, 64), center=1e4, slack=100)


def test_softmax_of_infinities(gpu):
    x = np.full((4, 600), -np.inf, "float32")
    x[0, 599], x[1, 3], x[2, [0, 300]] = 1, np.nan, [np.inf, 0]
    np.testing.assert_array_equal(
        F.softmax(paddle.to_tensor(x)), F.softmax(paddle.to_tensor(x).cpu())
    )


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_narrow_floats_round_as_on_the_host(dtype):
    steps = np.arange(0, 2**32, 2**14, "uint32")
    x = paddle.to_tensor(np.concatenate([steps, steps[::8] + 1, steps[::8] - 1]).view("float32"))
    # CuPy compiles with subnormal float32 flushed to zero.
    x = x[~(x.abs() < 2.0**-126)]
    there, here = (each.astype(dtype).astype("float32").numpy() for each in (x.cuda(), x))
    np.testing.assert_array_equal(there, here)


def test_an_overlapping_source_is_read_before_it_is_written(gpu):
    x, other = paddle.arange(3000), paddle.arange(3000)
    for source in (other, x):  # The second call has the first's signature and layout.
        x[2:] = source[:-2]
    x[:-2] = x[2:]
    assert x.tolist() == [0, 1, *range(2996), 2994, 2995]


def test_sums_in_a_fixed_order(set_flags, watched):
    def run(table, x):
        rows = F.embedding(paddle.arange(12).reshape([3, 4]) % 5, table, padding_idx=1)
        return rows.sum() * F.max_pool2d(x, 3, 1)

    compare(run, (6, 7), (2, 3, 5, 5))
    set_flags({"FLAGS_cudnn_deterministic": True})
    compare(run, (6, 7), (2, 3, 5, 5))
    assert not watched or watched.kernels.count("map_add_in_order") == 2


def test_a_list_may_be_longer_than_one_launch_takes(watched):
    rng, found = np.random.default_rng(0), []
    values = [rng.normal(size=size).astype("float32") for size in [9000, *range(1, 170)]]
    for device in ("gpu", "cpu"):
        with using_device(device):
            params = nn.ParameterList([paddle.create_parameter(x.shape, "float32") for x in values])
            for param, value in zip(params, values, strict=True):
                param.set_value(value)
                param.grad = param * param
            norm = updates.joint_norm([param.grad for param in params])
            clip = nn.ClipGradByGlobalNorm(1)
            optimizer = paddle.optimizer.AdamW(0.1, parameters=params, grad_clip=clip)
            optimizer.step()
            optimizer.step()
            found.append(paddle.concat([*params, norm[None]]))
    assert_close(*found, "float32")
    assert not watched or watched.kernels.count("adam_update") == 6


@HALF_AND_SINGLE
@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.SimpleRNN])
def test_recurrent_layers(kind, dtype):
    layer = kind(3, 8, direction="bidirect")

    def run(x):
        layer.to(x.place, x.dtype)
        return layer(x, sequence_length=paddle.to_tensor([5, 2]))[0]

    compare(run, (2, 5, 3), dtype=dtype)


@pytest.fixture
def replanned():
    def forget():
        cublas._lt_product.cache_clear()
        _native.forget_inferences()

    forget()
    yield
    forget()


CONVOLUTIONS = [
    (
        lambda x, w, b: F.conv2d(x, w, b, 2, [1, 0, 2, 1], [1, 2]),
        [(5, 4, 9, 8), (6, 4, 3, 2), (6,)],
    ),
    (lambda x, w: F.conv2d(x, w, groups=2), [(5, 4, 3, 3), (6, 2, 1, 1)]),
    (lambda x, w: F.conv1d(x, w, padding=1, groups=4), [(5, 4, 7), (8, 1, 3)]),
    (lambda x, w: F.conv3d(x, w, padding="SAME"), [(2, 2, 3, 4, 5), (3, 2, 2, 2, 3)]),
    (lambda x, w: F.conv2d_transpose(x, w, None, 2, 1, 1), [(5, 4, 3, 4), (4, 3, 3, 3)]),
]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("way", ["cuDNN", "im2col", "im2col in parts"])
@pytest.mark.parametrize(("function", "shapes"), CONVOLUTIONS)
def test_convolution(function, shapes, way, dtype, monkeypatch, replanned, watched):
    if way != "cuDNN":
        monkeypatch.setattr(cudnn, "_frontend", lambda: None)
    if way == "im2col in parts":
        monkeypatch.setattr(conv, "_COLUMN_BYTES", 2000)
    compare(function, *shapes, dtype=dtype)
    if watched:
        assert (len(watched.plans), bool(watched.products)) == (
            (3, False) if way == "cuDNN" else (0, True)
        )


PRODUCTS = [
    (F.linear, [(2, 5, 7), (7, 8), (8,)]),
    (lambda x, w, b: F.linear(x[1:, 1:], w.T, b[1:]), [(4, 8), (5, 7), (6,)]),
    (lambda x, y: x.transpose([0, 2, 1, 3]) @ y, [(2, 5, 3, 4), (3, 4, 6)]),
    (lambda x, y: x[:, ::-1] @ y[::2], [(3, 4), (8, 1)]),
    (lambda x, y: paddle.matmul(x, y, True, True), [(4, 3), (5, 2, 4)]),
]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("refused", ["nothing", "bias", "all"])
@pytest.mark.parametrize(("function", "shapes"), PRODUCTS)
def test_products(function, shapes, refused, dtype, monkeypatch, replanned, watched):
    if watched:
        monkeypatch.setattr("double.cublas.refusals", {refused})
    elif refused == "all":
        monkeypatch.setattr(cublas, "lt_handle", lambda device: None)
    compare(function, *shapes, dtype=dtype)
    assert not watched or {*watched.products} == {"cuBLAS" if refused == "all" else "cuBLASLt"}


@pytest.mark.parametrize(
    ("way", "dtype"),
    [("cuDNN", "bfloat16"), ("cuDNN", "float16"), ("products", "float32"), ("parts", "bfloat16")],
)
@pytest.mark.parametrize(
    ("shared", "mask", "settings"),
    [
        (4, None, {}),
        (2, None, {"is_causal": True, "dropout_p": 0.25}),
        (4, (3, 1, 1, 16), {"scale": 0.2, "dropout_p": 0.5}),
        (1, (24, 16), {}),
    ],
)
def test_attention(shared, mask, settings, way, dtype, monkeypatch, replanned, watched):
    def attend(*inputs):
        paddle.seed(0)
        return F.scaled_dot_product_attention(*inputs, **settings)

    if way == "parts":
        monkeypatch.setattr(cudnn, "_frontend", lambda: None)
        monkeypatch.setattr(attention, "_SCORE_BYTES", 25000)
    compare(attend, (3, 24, 4, 16), *[(3, 16, shared, 16)] * 2, *[mask] * bool(mask), dtype=dtype)
    expected = ["sdpa", "sdpa_backward"][: (2 - bool(mask)) * (way == "cuDNN")]
    assert not watched or watched.plans == expected


def test_attention_reads_a_packed_projection_in_place(watched):
    def attend(packed):
        return F.scaled_dot_product_attention(*packed.unbind(2), is_causal=True)

    compare(attend, (2, 8, 3, 2, 16), dtype="bfloat16")
    assert not watched or watched.plans == ["sdpa", "sdpa_backward"]


def test_a_batch_may_be_longer_than_a_grid():
    compare(paddle.matmul, (66000, 1, 2), (66000, 2, 1))


def test_the_libraries_are_there(gpu):
    assert "without" not in gpu.backend.describe(gpu._device)
