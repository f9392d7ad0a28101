"""Automatic casts and loss scaling, in eager mode and in programs."""

import numpy as np
import pytest

import paddle
from paddle import amp, fluid, nn, static
from paddle.distributed.fleet.utils import mix_precision_utils


@pytest.fixture
def mixing():
    paddle.set_flags({"FLAGS_amp_on_cpu": True})
    yield
    paddle.set_flags({"FLAGS_amp_on_cpu": False})


@pytest.fixture
def program():
    main = static.Program()
    with static.program_guard(main, static.Program()), static.scope_guard(fluid.Scope()):
        paddle.enable_static()
        yield main
        paddle.disable_static()


def one():
    return paddle.create_parameter([1], "float32", default_initializer=nn.initializer.Constant(1))


def test_a_cpu_stays_in_float32_as_in_paddle():
    model, scaler = amp.decorate(nn.Linear(2, 2), level="O2"), amp.GradScaler()
    with amp.auto_cast(level="O2"):
        y = model(paddle.ones([1, 2]))
    assert y.dtype == paddle.float32
    assert scaler.scale(y) is y
    assert scaler.state_dict() == {}
    assert not amp.is_float16_supported()


@pytest.mark.parametrize("in_program", [False, True])
@pytest.mark.parametrize(
    ("settings", "halves"),
    [
        ({}, "product relu"),
        ({"level": "OD"}, "product"),
        ({"level": "O2"}, "product relu sum"),
        ({"level": "O2", "use_promote": False}, "product relu sum mixed"),
        ({"custom_white_list": ["reduce_sum", "elementwise_add"]}, "product relu sum mixed"),
        ({"custom_black_list": ["matmul_v2"]}, ""),
        ({"level": "O0"}, ""),
        ({"enable": False}, ""),
    ],
)
def test_each_op_gets_its_precision(mixing, request, settings, halves, in_program):
    if in_program:
        request.getfixturevalue("program")
    x = paddle.ones([2, 2])
    with amp.auto_cast(), amp.auto_cast(dtype="bfloat16", **settings):
        y = x @ x
        results = {"product": y, "relu": nn.functional.relu(y), "sum": y.sum(), "mixed": y + x}
    assert [name for name, y in results.items() if y.dtype != paddle.float32] == halves.split()
    assert (x @ x).dtype == paddle.float32


@pytest.mark.parametrize("level", ["O1", "O2"])
def test_training_follows_float32(mixing, level):
    def losses(level):
        paddle.seed(0)
        model = nn.Sequential(nn.Conv2D(1, 2, 2), nn.BatchNorm2D(2), nn.Flatten(), nn.Linear(8, 3))
        optimizer = paddle.optimizer.Momentum(0.05, parameters=model.parameters())
        model, optimizer = amp.decorate(model, optimizer, level, save_dtype="float32")
        x, scaler = paddle.randn([6, 1, 3, 3]), amp.GradScaler(init_loss_scaling=128)
        for step in range(4):
            with amp.auto_cast(level=level):
                loss = nn.functional.cross_entropy(model(x), paddle.arange(6) % 3)
                if step % 2:
                    scaler.scale(loss).backward()
            if not step % 2:
                scaler.scale(loss).backward()
            scaler.minimize(optimizer, loss)
            optimizer.clear_grad()
            yield loss.item()
        assert (model[0].weight.dtype == paddle.float16) == (level == "O2")
        assert model[1].weight.dtype == model.state_dict()["0.weight"].dtype == paddle.float32

    assert list(losses(level)) == pytest.approx(list(losses("O0")), rel=1e-2)


def test_the_scale_adapts_and_overflows_are_skipped(mixing):
    w, scales = one(), []
    optimizer = paddle.optimizer.SGD(0.25, [w])
    scaler = amp.GradScaler(init_loss_scaling=8, incr_every_n_steps=2)
    for slope in [1, 1, np.inf, 1, 1]:
        scaler.scale(w * slope).backward()
        scaler.step(optimizer)
        with pytest.raises(RuntimeError, match="since the last update"):
            scaler.unscale_(optimizer)
        scaler.update()
        optimizer.clear_grad()
        state, scaler = scaler.state_dict(), amp.GradScaler()
        scaler.load_state_dict(state)
        scales += state["scale"].tolist()
    assert scales == [8, 16, 8, 8, 16]
    assert w.item() == 0


def test_bad_settings_are_named():
    with pytest.raises(ValueError, match="level is 'O3'"), amp.auto_cast(level="O3"):
        pass
    with pytest.raises(ValueError, match="dtype is 'float64'"):
        amp.decorate(nn.ReLU(), dtype="float64")
    with pytest.raises(ValueError, match="exp is in both"):
        static.amp.AutoMixedPrecisionLists(["exp"], ["exp"])
    with pytest.raises(ValueError, match=r"incr_ratio is 0\.5"):
        amp.GradScaler().set_incr_ratio(0.5)


@pytest.mark.parametrize(("black_list", "product"), [([], 1), (["mul"], 1 + 2**-12)])
def test_a_program_casts_scales_and_skips(mixing, program, black_list, product):
    w, x = one(), static.data("x", [1, 1])
    loss = (x @ w).sum()
    precision = fluid.contrib.mixed_precision
    lists = precision.AutoMixedPrecisionLists(custom_black_list=black_list)
    optimizer = precision.decorate(fluid.optimizer.Momentum(0.25, 0.5), lists, 8, 2, 1, 2, 0.5)
    optimizer.minimize(loss)
    executor = static.Executor()
    executor.run(static.default_startup_program())

    def step(value, program=program):
        fetches = [loss, w, optimizer.get_loss_scaling()]
        return [each.item() for each in executor.run(program, {"x": [[value]]}, fetches)]

    assert step(1 + 2**-12) == [product, 1 - product / 4, 8]
    assert step(np.inf)[1:] == step(1.0, program.clone(for_test=True))[1:] == [1 - product / 4, 4]


@pytest.mark.parametrize("through_fleet", [False, True])
@pytest.mark.parametrize("kind", ["SGD", "Momentum", "AdamW", "RMSProp"])
def test_master_gradients_are_summed_and_applied_in_float32(mixing, kind, through_fleet):
    def trained(level):
        model = nn.Embedding(2, 1, weight_attr=nn.initializer.Constant(0), sparse=kind == "SGD")
        clip, scaler = nn.ClipGradByGlobalNorm(2000), amp.GradScaler(init_loss_scaling=2)
        optimizer = getattr(paddle.optimizer, kind)(
            0.5, parameters=model.parameters(), grad_clip=clip
        )
        amp.decorate(model, optimizer, level, "bfloat16", master_grad=not through_fleet)
        if through_fleet:
            wrapped = mix_precision_utils.MixPrecisionLayer(model, "bfloat16")
            assert list(wrapped.state_dict()) == ["weight"]
            optimizer = mix_precision_utils.MixPrecisionOptimizer(optimizer)
        for _ in range(2):
            for slope in (1024, 1, 1):  # In bfloat16, 1024 + 1 is 1024.
                scaler.scale(model(paddle.to_tensor([1])).sum() * slope).backward()
            scaler.unscale_(optimizer)
            assert model.weight.grad.dtype == paddle.float32
            assert model.weight.grad.sum().item() == 1026
            scaler.step(optimizer)
            scaler.update()
            optimizer.clear_grad()
        return model.weight

    narrow = trained("O2")
    assert narrow.dtype == paddle.bfloat16
    assert narrow.astype("float32").numpy() == pytest.approx(trained("O0").numpy(), rel=1e-2)
