"""Paddle lets a saved model be fed other sizes than it declares, above all another batch size."""

import numpy as np
import pytest

import paddle
from paddle import inference, nn
from paddle.nn import functional as F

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
}
SHUFFLES = [nn.PixelShuffle(2), nn.PixelUnshuffle(2), nn.ChannelShuffle(2)]


def check(function, shape, folder, suffix):
    paddle.jit.save(function, str(folder / "m"), [paddle.static.InputSpec([1, 4, 6, 6])])
    config = inference.Config(str(folder / f"m{suffix}"), str(folder / "m.pdiparams"))
    x = paddle.to_tensor(np.random.default_rng(0).normal(size=shape), "float32")
    (result,) = inference.create_predictor(config).run([x])
    np.testing.assert_allclose(result.numpy(), function(x).numpy(), 1e-4, 1e-5, strict=True)


@pytest.mark.parametrize("suffix", [".json", ".pdmodel"])
@pytest.mark.parametrize("name", CASES)
def test_an_op_follows_the_sizes_that_are_fed(name, suffix, tmp_path):
    check(lambda x: CASES[name](x), [3, 4, 8, 10], tmp_path, suffix)


@pytest.mark.parametrize("layer", SHUFFLES)
def test_a_shuffle_follows_the_batch_size(layer, tmp_path):
    check(layer, [3, 4, 6, 6], tmp_path, ".json")


def test_a_size_that_paddles_op_needs_as_a_number_is_saved_as_one(tmp_path):
    check(lambda x: F.max_pool2d(x, paddle.shape(x)[2:]), [3, 4, 6, 6], tmp_path, ".pdmodel")
