"""Plans on the device, and their replay as CUDA graphs."""

import numpy as np
import pytest

import paddle
from paddle import nn, static
from sampan.cuda import graphs


def test_a_graph_with_open_sizes_runs_at_every_length(gpu):
    def function(x):
        length = paddle.shape(x)[0]
        return x, (x.reshape([2, length]) + paddle.arange(length).astype("float32")).tanh() * 2

    converted = paddle.jit.to_static(function, [static.InputSpec([None, 2])], full_graph=True)
    for length in (3, 1, 5, 3):
        x = paddle.randn([length, 2])
        same, result = converted(x)
        assert result.place.is_gpu_place()
        np.testing.assert_array_equal(same.numpy(), x.numpy())
        np.testing.assert_allclose(result.numpy(), function(x)[1].numpy(), 1e-6)


class Network(nn.Layer):
    def __init__(self):
        super().__init__()
        blocks = [[nn.Linear(6, 6), nn.LayerNorm(6), nn.GELU()] for _ in range(8)]
        self.layers = nn.Sequential(
            *(layer for block in blocks for layer in block), nn.Dropout(0.25)
        )

    def forward(self, x):
        return self.layers(x)


def graphs_and_not(run, monkeypatch):
    """Return what ``run`` gives, which must be the same without graphs, and whether it made one."""
    results = []
    for setting in ("0", "1"):
        monkeypatch.setenv("SAMPAN_CUDA_GRAPHS", setting)
        paddle.seed(0)
        before = set(graphs._plans)
        owner, values = run()
        results.append([np.array(each) for each in values])
        is_captured = any(plan.graph for plan in set(graphs._plans) - before)
        del owner
    for actual, expected in zip(*results, strict=True):
        np.testing.assert_allclose(actual, expected, 1e-5, 1e-6)
    return is_captured


def batches(count=12):
    return np.random.default_rng(0).normal(size=(count, 4, 6)).astype("float32")


@pytest.mark.parametrize("keeps_results", [False, True])
def test_inference_replays_with_new_inputs(gpu, monkeypatch, keeps_results):
    def run():
        model = paddle.jit.to_static(Network().eval(), full_graph=True)
        with paddle.no_grad():
            results = (model(paddle.to_tensor(x)) for x in batches())
            return model, list(results if keeps_results else map(np.array, results))

    assert graphs_and_not(run, monkeypatch)


def test_training_a_static_layer(gpu, monkeypatch):
    def run():
        model, losses = paddle.jit.to_static(Network(), full_graph=True), []
        optimizer = paddle.optimizer.Momentum(0.1, parameters=model.parameters())
        for at, x in enumerate(batches(16)):
            loss = model(paddle.to_tensor(x)).square().mean()
            if at == 10:  # Two forward passes are alive at once.
                loss += model(paddle.to_tensor(x)).mean()
            loss.backward()
            optimizer.step()
            optimizer.clear_grad()
            losses.append(loss)
        return model, [*losses, *model.parameters()]

    assert graphs_and_not(run, monkeypatch)


def test_a_program_follows_its_schedule_keys_and_replaced_state(gpu, monkeypatch, watched):
    def run():
        main, startup, losses = static.Program(), static.Program(), []
        with static.program_guard(main, startup), static.scope_guard(static.Scope()):
            loss = Network()(static.data("x", [None, 6])).square().mean()
            schedule = paddle.optimizer.lr.ExponentialDecay(0.1, 0.7)
            paddle.optimizer.Adam(schedule).minimize(loss)
            executor = static.Executor(gpu)
            executor.run(startup)
            for at, x in enumerate(batches()):
                if at == 6:
                    held = static.global_scope().find_var(main.all_parameters()[0].name)
                    held.get_tensor().set(np.eye(6, dtype="float32"), gpu)
                if watched:
                    watched.reads.clear()
                losses += executor.run(main, {"x": x}, [loss], return_numpy=False)
                assert not (watched and at > 8 and watched.reads)
                schedule.step()
        return main, losses

    paddle.enable_static()
    try:
        assert graphs_and_not(run, monkeypatch)
    finally:
        paddle.disable_static()
    assert not watched or len(watched.replays) >= 5


def test_a_plan_that_needs_the_host_is_not_captured(gpu, monkeypatch):
    def run():
        model = Network().eval()
        function = paddle.jit.to_static(lambda x: model(x).cumsum(0), full_graph=True)
        with paddle.no_grad():
            return function, [function(paddle.to_tensor(x)).numpy() for x in batches(6)]

    assert not graphs_and_not(run, monkeypatch)


def test_graphs_keep_to_their_share_of_memory(gpu, monkeypatch):
    def run():
        model = paddle.jit.to_static(Network().eval(), full_graph=True)
        with paddle.no_grad():
            return model, [model(paddle.to_tensor(x)).numpy() for x in batches(6)]

    monkeypatch.setattr(graphs, "_MEMORY_SHARE", 0)
    assert not graphs_and_not(run, monkeypatch)
