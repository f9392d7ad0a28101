"""Programs and saved models whose sizes only a run can tell agree with NumPy or eager mode."""

import numpy as np
import pytest
from program_checks import building

import paddle
import paddle.nn.functional as F
from paddle import static

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.standard_normal(shape).astype("float32")


@pytest.fixture(params=[True, False], ids=["json", "pdmodel"])
def reloaded(request, tmp_path, set_flags):
    def save_and_load(function, shape):
        paddle.jit.save(function, tmp_path / "m", [static.InputSpec(shape)])
        return paddle.jit.load(tmp_path / "m")

    set_flags({"FLAGS_enable_pir_api": request.param})
    return save_and_load


LATE = {
    "pad": lambda x, n: F.pad(x, [0, n, -n, 1], value=3.0),
    "reflect": lambda x, n: F.pad(x, [n, 0, 1, -n], "reflect"),
    "roll": lambda x, n: paddle.roll(x, [n, 1], [2, 3]),
    "crop": lambda x, n: paddle.crop(x, [1, 2, -1, n + 3], [0, 0, n + 2, 1]),
    "narrow": lambda x, n: x.narrow(2, n, 1),
    "irfft": lambda x, n: paddle.fft.irfft(paddle.fft.irfft(paddle.fft.rfft(x), n + 7)),
    "step": lambda x, n: x[:, :, :: 2 * n + 1],
    "short axis": lambda x, n: paddle.concat([x[:n], x[n:] * 2, x[n : n + 1]]),
}


@pytest.mark.parametrize("shape", [[None, 2, None, None], [1, 2, 6, 6]], ids=["unknown", "known"])
@pytest.mark.parametrize("name", LATE)
def test_an_integer_that_only_a_run_can_tell(name, shape):
    array = normal(1, 2, 6, 6)
    with building() as program:
        x = static.data("x", shape)
        x.stop_gradient = False
        y = LATE[name](x, static.data("n", [], "int64"))
        fetches = [y, *static.gradients(y.square().sum(), x)]
    for n in (2, 0, -2):
        x = paddle.to_tensor(array, stop_gradient=False)
        y = LATE[name](x, n)
        expected = [y, *paddle.grad(y.square().sum(), x)]
        actual = static.Executor().run(program, {"x": array, "n": np.array(n)}, fetches)
        for a, b in zip(actual, expected, strict=True):
            assert a.shape == tuple(b.shape)
            np.testing.assert_allclose(a, b.numpy(), rtol=1e-5, atol=1e-5)


def test_late_integers_that_do_not_fit_are_errors():
    with building() as program:
        x, n = static.data("x", [2, 3]), static.data("n", [], "int64")
        cropped, narrowed = F.pad(x, [0, 0, 0, n]), x.narrow(1, 1, -n)
        for function in (paddle.diff, paddle.rot90):
            with pytest.raises(TypeError, match="not known until the program runs"):
                function(x, n)
    feed = {"x": normal(2, 3), "n": np.array(-4)}
    for fetch, message in [(cropped, "crop more than axis 1"), (narrowed, "do not fit axis 1")]:
        with pytest.raises(ValueError, match=message):
            static.Executor().run(program, feed, [fetch], use_prune=True)


@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_padding_to_a_multiple_is_saved(mode, reloaded):
    def padded(x):
        return F.pad(x, [0, -x.shape[3] % 4, 0, -x.shape[2] % 4], mode).roll(x.shape[2] // 2, 2)

    model = reloaded(padded, [None, 3, None, None])
    for height, width in [(8, 8), (5, 7)]:
        x = normal(2, 3, height, width)
        expected = np.pad(x, [(0, 0), (0, 0), (0, -height % 4), (0, -width % 4)], mode)
        np.testing.assert_array_equal(model(x), np.roll(expected, height // 2, 2))


def test_a_reshape_to_several_unknown_sizes_is_saved(reloaded):
    def rows(x):
        batch, channels, height, width = x.shape
        return x.reshape([batch, channels, height * width]).transpose([0, 2, 1])

    x = normal(3, 2, 5, 7)
    model = reloaded(rows, [None, 2, None, None])
    np.testing.assert_array_equal(model(x), x.reshape(3, 2, 35).transpose(0, 2, 1))


def test_a_while_block_does_not_take_a_counter_for_its_first_value():
    with building() as program:
        x = static.data("x", [3, 2])
        i, total = paddle.shape(x)[0] - 1, paddle.zeros([2])
        going = i >= 0
        with paddle.fluid.layers.While(going).block():
            paddle.assign(total + x[i] + x[:i].sum(0), total)
            paddle.assign(i - 1, i)
            paddle.assign(i >= 0, going)
    array = normal(3, 2)
    (actual,) = static.Executor().run(program, {"x": array}, [total])
    np.testing.assert_allclose(actual, array.cumsum(0).sum(0), rtol=1e-5)
