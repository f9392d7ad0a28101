"""Whole steps on the device, in every mode, and tensors' ways there and back."""

import copy
import sys

import numpy as np
import pytest

import paddle
from paddle import nn, static

RNG = np.random.default_rng(0)
IDS, LABELS = RNG.integers(0, 9, (4, 6, 6)), RNG.integers(0, 3, 4)


def network():
    convolving = (
        nn.Conv2D(6, 4, 3, padding=1, bias_attr=False),
        nn.BatchNorm2D(4),
        nn.ReLU(),
        nn.MaxPool2D(2),
    )
    head = nn.AvgPool2D(2, 1), nn.Flatten(), nn.LayerNorm(16), nn.Linear(16, 3), nn.Tanh()
    return nn.Sequential(nn.Embedding(9, 6), *convolving, *head)


def step(model, optimizer, ids, labels):
    loss = nn.functional.cross_entropy(model(ids) * 2 + 1, labels)
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
    return loss


@pytest.mark.parametrize("wrap", [lambda model: model, paddle.jit.to_static])
@pytest.mark.parametrize("kind", ["SGD", "Momentum", "AdamW", "RMSProp"])
def test_training_matches_the_cpu(kind, wrap):
    start, losses = network(), []
    for device in ("cpu", "gpu"):
        model, clip = wrap(copy.deepcopy(start).to(device)), nn.ClipGradByGlobalNorm(1.0)
        optimizer = getattr(paddle.optimizer, kind)(
            0.01, parameters=model.parameters(), grad_clip=clip
        )
        batch = [paddle.to_tensor(x, place=device) for x in (IDS, LABELS)]
        losses.append([float(step(model, optimizer, *batch)) for _ in range(3)])
    assert all(parameter.is_cuda for parameter in model.parameters())
    np.testing.assert_allclose(*losses, 1e-3)


@pytest.mark.parametrize("wrap", [lambda model: model, paddle.jit.to_static])
@pytest.mark.parametrize("lazy_mode", [False, True])
def test_a_sparse_table_matches_the_cpu(lazy_mode, wrap):
    start, weights = nn.Embedding(20, 3, padding_idx=0, sparse=True), []
    for device in ("cpu", "gpu"):
        table = wrap(copy.deepcopy(start).to(device))
        optimizer = paddle.optimizer.Adam(0.1, parameters=table.parameters(), lazy_mode=lazy_mode)
        for ids in IDS[0, :2]:
            table(paddle.to_tensor(ids, place=device)).square().sum().backward()
            optimizer.step()
            optimizer.clear_grad()
        weights.append(table.weight.numpy())
    np.testing.assert_allclose(*weights, atol=1e-5)


def test_a_step_waits_only_when_the_loss_is_read(gpu, watched):
    model = network().append(nn.Dropout())
    optimizer = paddle.optimizer.Adam(
        parameters=model.parameters(), grad_clip=nn.ClipGradByGlobalNorm(1)
    )
    batch = paddle.to_tensor(IDS), paddle.to_tensor(LABELS)
    step(model, optimizer, *batch)
    if watched:
        watched.reads.clear()
    loss = step(model, optimizer, *batch)
    if watched:
        assert watched.reads == []
        assert {"adam_update", "scale_all", "batch_norm_grad", "map_dropout"} <= {*watched.kernels}
        assert {*watched.plans, *watched.products} == {
            "conv_fprop",
            "conv_dgrad",
            "conv_wgrad",
            "cuBLASLt",
        }
    assert np.isfinite(float(loss))


def test_a_repeated_call_runs_no_python_of_ours(gpu):
    x, entered = paddle.ones([4, 4], "bfloat16"), []
    paddle.tanh(x + x)
    sys.setprofile(lambda frame, *_: entered.append(frame.f_globals.get("__name__", "")))
    paddle.tanh(x + x)
    sys.setprofile(None)
    assert [name for name in entered if name.startswith("sampan")] == []


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda ids: nn.Embedding(3, 2)(ids), ValueError, r"index 7.*\[0, 3\)"),
        (lambda ids: paddle.ones([5])[ids], IndexError, r"index 7.*\[-5, 5\)"),
        (lambda ids: ids // (ids - 1), ZeroDivisionError, "by zero"),
        (lambda ids: ids.clip(3, 2), ValueError, "max must be at least min"),
    ],
)
def test_bad_data_is_raised_at_the_next_read(gpu, call, error, message):
    result = call(paddle.to_tensor([1, 7]))
    with pytest.raises(error, match=message):
        result.numpy()
    assert paddle.ones([1]).tolist() == [1]


def test_a_singular_matrix_raises(gpu):
    with pytest.raises(ValueError, match="inv"):
        paddle.linalg.inv(paddle.zeros([2, 2]))


def test_a_static_function_prints(gpu, capsys):
    @paddle.jit.to_static(full_graph=True)
    def double(x):
        print("given", x)
        return x * 2

    assert double(paddle.ones([2])).tolist() == [2, 2]
    assert "[1., 1.]" in capsys.readouterr().out


def test_a_loaded_layer_is_on_the_current_device(gpu, tmp_path):
    paddle.jit.save(nn.Linear(2, 2), tmp_path / "model", [static.InputSpec([1, 2])])
    loaded = paddle.jit.load(tmp_path / "model")
    assert [each.place for each in loaded.parameters()] == [gpu, gpu]
    loaded(paddle.ones([1, 2])).sum().backward()
    paddle.optimizer.SGD(0.1, loaded.parameters()).step()


def test_an_executor_runs_on_its_place_with_fused_chains(watched):
    paddle.enable_static()
    try:
        with static.program_guard(static.Program(), static.Program()):
            x = static.data("x", [None, 6])
            y = static.nn.fc(x, 2, weight_attr=nn.initializer.Constant(0.01))
            loss = (paddle.tanh(y * paddle.to_tensor([1.0, 2])) + y).mean()
            paddle.optimizer.Adam(0.1).minimize(loss)
            losses = []
            for place in (paddle.CPUPlace(), paddle.CUDAPlace(0)):
                executor, feed = static.Executor(place), {"x": IDS[0].astype("float32")}
                executor.run(static.default_startup_program())
                losses.append([executor.run(feed=feed, fetch_list=[loss])[0] for _ in range(3)])
    finally:
        paddle.disable_static()
    np.testing.assert_allclose(*losses, 1e-4)
    assert not watched or "map_elementwise_chain" in watched.kernels


def test_saved_weights_and_models_move_between_devices(tmp_path):
    model = network().eval()
    expected = model(paddle.to_tensor(IDS)).numpy()
    paddle.save(model.cuda().state_dict(), tmp_path / "weights")
    paddle.jit.save(model, tmp_path / "model", [static.InputSpec([None, 6, 6], "int64")])
    other = network().eval().cuda()
    other.set_state_dict(paddle.load(tmp_path / "weights"))
    np.testing.assert_allclose(other(paddle.to_tensor(IDS).cuda()), expected, atol=1e-5)
    config = paddle.inference.Config(str(tmp_path), "model")
    config.enable_use_gpu(100)
    (result,) = paddle.inference.create_predictor(config).run([paddle.to_tensor(IDS)])
    assert result.is_cuda
    np.testing.assert_allclose(result, expected, atol=1e-5)


@pytest.mark.parametrize("uses_gpu", [False, True])
def test_a_predictor_folds_small_weights_while_the_gpu_is_the_default(gpu, tmp_path, uses_gpu):
    class Gain(nn.Layer):
        def __init__(self):
            super().__init__()
            self.weight = self.create_parameter([3], default_initializer=nn.initializer.Constant(2))

        def forward(self, x):
            return x * (1 + self.weight)

    paddle.jit.save(Gain(), tmp_path / "model", [static.InputSpec([1, 3])])
    config = paddle.inference.Config(str(tmp_path), "model")
    if uses_gpu:
        config.enable_use_gpu(100)
    predictor = paddle.inference.create_predictor(config)
    for rows in (1, 2):
        (result,) = predictor.run([paddle.ones([rows, 3]).cpu()])
        assert (result.is_cuda, result.tolist()) == (uses_gpu, [[3, 3, 3]] * rows)


def test_mixed_precision(gpu):
    model, scaler = nn.Linear(4, 2), paddle.amp.GradScaler(init_loss_scaling=8)
    optimizer = paddle.optimizer.SGD(1.0, model.parameters())
    with paddle.amp.auto_cast():
        y = model(paddle.ones([1, 4]))
    scaler.scale(y.sum().astype("float32")).backward()
    scaler.step(optimizer)
    assert (y.dtype, model.bias.tolist()) == (paddle.float16, [-1, -1])


def test_batch_norm_keeps_half_precision_under_auto_cast(gpu):
    model = nn.Sequential(nn.Conv2D(2, 4, 1), nn.BatchNorm2D(4))
    with paddle.amp.auto_cast(dtype="bfloat16"):
        y = model(paddle.randn([2, 2, 3, 3]))
    y.square().sum().backward()
    assert (y.dtype, model[1].weight.grad.dtype) == (paddle.bfloat16, paddle.float32)


def test_seeds_repeat(gpu):
    draws = [(paddle.seed(3), paddle.randn([5]))[1] for _ in range(2)]
    assert draws[0].is_cuda
    assert draws[0].tolist() == draws[1].tolist()


@pytest.mark.parametrize("workers", [0, 1])
def test_a_loader_delivers_to_the_device(gpu, workers):
    data = paddle.io.TensorDataset([paddle.arange(6).cpu()])
    batches = [x for (x,) in paddle.io.DataLoader(data, batch_size=4, num_workers=workers)]
    assert [(x.place, x.tolist()) for x in batches] == [(gpu, [0, 1, 2, 3]), (gpu, [4, 5])]


def test_moves_carry_gradients_and_mixing_names_both_places():
    x = paddle.to_tensor([1.0, 2], stop_gradient=False)
    (x.cuda() * paddle.to_tensor(3.0)).cpu().sum().backward()
    assert (x.grad.place, x.grad.tolist()) == (paddle.CPUPlace(), [3, 3])
    with pytest.raises(ValueError, match=r"add: .*Place\(gpu:0\).*Place\(cpu\)"):
        x.cuda() + x
    assert x.pin_memory().place == paddle.CUDAPinnedPlace()
    assert x.pin_memory().cuda().tolist() == [1, 2]


def test_views_and_other_libraries_share_memory(gpu):
    import cupy

    x = paddle.zeros([2, 3])
    x[:, ::-1][0, 0] = 1
    cupy.asarray(x)[0, 0] = 2
    cupy.from_dlpack(x)[1, 0] = 3
    paddle.from_dlpack(cupy.asarray(x)[1])[2] = 4
    assert x.tolist() == [[2, 0, 1], [3, 0, 4]]
    assert paddle.to_tensor(cupy.asarray(x)[1]).tolist() == [3, 0, 4]
    halves = x.astype("bfloat16")
    paddle.from_dlpack(paddle.utils.dlpack.to_dlpack(halves))[0] = 5
    assert halves[0].tolist() == [5, 5, 5]
    assert not hasattr(x.cpu(), "__cuda_array_interface__")


def test_streams_events_and_figures(gpu):
    cuda = paddle.device.cuda
    stream, start = cuda.Stream(), cuda.current_stream().record_event(cuda.Event(True))
    stream.wait_event(start)
    with cuda.stream_guard(stream):
        x = paddle.ones([4]) * 2
    assert start.elapsed_time(stream.record_event(cuda.Event(True))) >= 0
    paddle.device.synchronize()
    assert (x.tolist(), stream.query()) == ([2] * 4, True)
    before = cuda.memory_allocated()
    cuda.reset_max_memory_allocated()
    paddle.ones([1000])
    assert (cuda.memory_allocated(), cuda.max_memory_allocated()) == (before, before + 4000)
    cuda.empty_cache()
    assert cuda.max_memory_reserved() >= cuda.memory_reserved()
    assert cuda.get_device_capability() >= (5, 0)


def test_the_gpu_is_the_default_and_importing_does_not_start_it(run_python):
    code = "import paddle, sys; assert 'cupy' not in sys.modules; print(paddle.ones([1]).place)"
    assert run_python("-c", code).stdout.strip() == "Place(gpu:0)"
