"""Paddle lets a saved model be fed other sizes than it declares, above all another batch size."""

import numpy as np
import pytest
from program_checks import building

import paddle
from paddle import fluid, inference, nn, static
from paddle.nn import functional as F
from sampan.inference.model_io import convert_model

CASES = {
    "full_like": lambda x: paddle.full_like(x, 2),
    "reshape": lambda x: x.reshape([paddle.shape(x)[0], -1]),
    "interpolate": lambda x: F.interpolate(x[..., ::2, ::2], paddle.shape(x)[2:], mode="bilinear"),
    "zeros": lambda x: paddle.zeros([paddle.shape(x)[0], 2]),
    "arange": lambda x: paddle.arange(paddle.shape(x)[3]),
    "slice": lambda x: x[:, :, : paddle.shape(x)[2] // 2],
    "tile": lambda x: x[:1].tile([paddle.shape(x)[0], 1, 1, 1]),
    "numel": paddle.numel,
    "var": lambda x: x.var([0, 2]),
    "sort": lambda x: x.sort(2),
    "split": lambda x: x.split([1, -1], 2)[1],
    "mask": lambda x: x[x > 0],
    "negative_index": lambda x: x[:, :, paddle.to_tensor([0, -1])],
    "reflect": lambda x: F.pad(x, [1, 1, 1, 1], "reflect"),
    "group_norm": lambda x: F.group_norm(x, 2),
    "instance_norm": F.instance_norm,
    "cross_entropy": lambda x: F.cross_entropy(x, x.argmax(3)),
    "rfft": lambda x: paddle.fft.rfft(x, norm="ortho").abs(),
    "irfft": lambda x: paddle.fft.irfft(paddle.fft.rfft(x)),
    "median": lambda x: x.median(3),
    "upsample": lambda x: F.interpolate(x, scale_factor=1.7, mode="bilinear"),
    "pad": lambda x: F.pad(x, [0, -paddle.shape(x)[3] % 4, 0, paddle.shape(x)[2] % 2]),
    "unfold": lambda x: x.unfold(3, paddle.shape(x)[3] // 2, 2),
    "unbind": lambda x: x.unbind(1)[2],
    "broadcast": lambda x: paddle.where(x > 0, x, paddle.zeros([1, 4, 1, 1])),
}
PINNED = {
    "window": lambda x: F.max_pool2d(x, [1, paddle.shape(x)[3]]),
    "ceil": lambda x: F.avg_pool2d(x, paddle.shape(x)[3] - 2, 3, "SAME", exclusive=False),
    "parts": lambda x: x.chunk(paddle.shape(x)[3] - 4, 1)[1],
    "diagonal": lambda x: paddle.tril(x, paddle.shape(x)[3]),
    "fractional": lambda x: F.fractional_max_pool2d(x, 2, random_u=0.5),
    "offset": lambda x: x.diagonal(paddle.shape(x)[3] - 5, 2, 3),
    "diag": lambda x: paddle.diag(x[0, 0, 0], paddle.shape(x)[3] - 3),
    "dilation": lambda x: F.conv2d(x, paddle.ones([2, 4, 2, 2]), dilation=paddle.shape(x)[3] - 4),
    "step": lambda x: x[..., 1 :: paddle.shape(x)[3] - 4],
    "backward": lambda x: x[..., :: 4 - paddle.shape(x)[3]],
    "ignored": lambda x: F.cross_entropy(
        x, x.argmax(-1), ignore_index=paddle.shape(x)[3] - 1, reduction="none"
    ),
}
SHUFFLES = [nn.PixelShuffle(2), nn.PixelUnshuffle(2), nn.ChannelShuffle(2)]
DECLARED = [1, 4, 6, 6]


def by_jit(function, prefix):
    paddle.jit.save(function, prefix, [static.InputSpec(DECLARED)])


def by_program(function, prefix):
    with building() as program:
        x = static.data("x", DECLARED)
        static.save_inference_model(prefix, [x], [function(x)], program=program)


def by_conversion(function, prefix):
    by_jit(function, f"{prefix}_first")
    convert_model(f"{prefix}_first.pdmodel", f"{prefix}.json")


def saved(function, folder, suffix=".json", save=by_jit):
    """Return what checks the saved function's result for an input of some shape."""
    save(function, str(folder / "m"))
    config = inference.Config(str(folder / f"m{suffix}"), str(folder / "m.pdiparams"))
    predictor = inference.create_predictor(config)

    def check(shape):
        x = paddle.to_tensor(np.random.default_rng(0).normal(size=shape), "float32")
        (result,) = predictor.run([x])
        np.testing.assert_allclose(result.numpy(), function(x).numpy(), 1e-4, 1e-5, strict=True)

    return check


@pytest.mark.parametrize(
    ("save", "suffix"), [(by_jit, ".json"), (by_program, ".pdmodel"), (by_conversion, ".json")]
)
@pytest.mark.parametrize("name", CASES)
def test_an_op_follows_the_sizes_that_are_fed(name, save, suffix, tmp_path):
    saved(lambda x: CASES[name](x), tmp_path, suffix, save)([3, 4, 8, 10])


@pytest.mark.parametrize("name", sorted(CASES.keys() - {"mask"}))
def test_a_program_still_shows_the_declared_shapes(name):
    wanted = CASES[name](paddle.ones(DECLARED)).shape
    with building():
        assert list(CASES[name](static.data("x", DECLARED)).shape) == wanted


@pytest.mark.parametrize("layer", SHUFFLES)
def test_a_shuffle_follows_the_batch_size(layer, tmp_path):
    saved(layer, tmp_path)([3, 4, 6, 6])


@pytest.mark.parametrize("save", [by_jit, by_program])
@pytest.mark.parametrize("name", PINNED)
def test_only_a_size_that_must_be_a_number_is_checked(name, save, tmp_path):
    def function(x):
        return PINNED[name](x).reshape([paddle.shape(x)[0], -1])

    check = saved(function, tmp_path, ".pdmodel", save)
    assert b"sampan_op" not in (tmp_path / "m.pdmodel").read_bytes()
    check([3, 4, 6, 6])
    with pytest.raises(ValueError, match="must stay"):
        check([1, 4, 6, 8])


@pytest.mark.parametrize("step", [1, 2, -1])
def test_a_computed_bound_may_be_past_int32(step, tmp_path):
    def function(x):
        far = (x.abs().sum() > 0).astype("int64") * (2**63 - 1)
        return x[..., 3 : far if step > 0 else -far : step]

    saved(function, tmp_path, ".pdmodel")(DECLARED)


def test_the_check_goes_with_the_op_that_is_pruned(tmp_path):
    def function(x):
        F.fractional_max_pool2d(x, 2, random_u=0.5)
        return x * 2

    saved(function, tmp_path, save=by_program)([3, 4, 8, 10])


def test_branches_and_loops_on_sizes_stay(tmp_path):
    def function(x):
        if paddle.shape(x)[0] > 1:
            x = x - x.mean(0)
        for _ in range(paddle.shape(x)[3]):
            x = x + 1
        return x / int(paddle.shape(x)[2])

    check = saved(function, tmp_path)
    check(DECLARED)
    check([3, 4, 8, 10])


def test_a_size_that_python_reads_from_a_tensor_is_checked(tmp_path):
    check = saved(lambda x: x * list(range(20))[paddle.shape(x)[3]], tmp_path)
    check([3, 4, 8, 6])
    with pytest.raises(ValueError, match=r"test_declared_sizes\.py needs as a number must stay 6"):
        check([1, 4, 6, 7])


def test_branches_that_fit_no_graph_keep_all_sizes(tmp_path):
    def function(x):
        return (x[0] if paddle.shape(x)[0] == 1 else x).sum(0)

    check = saved(function, tmp_path)
    check(DECLARED)
    with pytest.raises(ValueError, match=r"x: the size along axis 0 .* must stay 1"):
        check([3, 4, 6, 6])


def test_a_block_that_is_traced_once_reads_the_sizes_of_each_iteration():
    def function(x):
        size, total, limit = (
            paddle.shape(x).clone(),
            paddle.zeros([1]),
            paddle.full([1], 5, "int64"),
        )
        loop = fluid.layers.While(going := size < limit)
        with loop.block():
            total.add_(paddle.ones(size).sum())
            size[:] = size + 1
            going[:] = size < limit
        return total

    assert paddle.jit.to_static(function, full_graph=True)(paddle.ones([2])).item() == 2 + 3 + 4
