"""Recomputing changes what a step keeps, and nothing that it computes."""

import collections

import numpy as np
import pytest

import paddle
from paddle import nn, static
from paddle.incubate.optimizer import RecomputeOptimizer


@pytest.fixture(autouse=True)
def _static_mode():
    paddle.enable_static()
    yield
    paddle.disable_static()


def train(block, every):
    """Return the losses, the final state and the plans."""
    main, startup, scope = static.Program(), static.Program(), static.Scope()
    with static.program_guard(main, startup), paddle.utils.unique_name.guard():
        x, outputs = static.data("x", [None, 64]), []
        for _ in range(6):
            x = x + block()(x)
            outputs.append(x)
        loss, optimizer = x.square().mean(), paddle.optimizer.Adam(0.01)
        if every:
            optimizer = RecomputeOptimizer(optimizer)
            optimizer._set_checkpoints(outputs[every - 1 :: every])
        optimizer.minimize(loss)
    paddle.seed(0)
    executor, feed = static.Executor(), {"x": np.sin(np.arange(512, dtype="f4")).reshape(8, 64)}
    executor.run(startup, scope=scope)
    losses = [executor.run(main, feed, [loss], scope=scope)[0] for _ in range(4)]
    state = {v.name: np.array(v.get_value(scope)) for v in main.list_vars() if v.persistable}
    (executable,) = main._executables.values()
    return losses, state, executable.runner.schedules


def noisy_block():
    return nn.Sequential(
        nn.Linear(64, 64, bias_attr=False), nn.BatchNorm1D(64), nn.GELU(), nn.Dropout(0.3)
    )


@pytest.mark.parametrize("every", [1, 2, 4])
def test_losses_weights_masks_and_statistics_are_unchanged(every):
    (losses, state, _), (expected, wanted, _) = train(noisy_block, every), train(noisy_block, 0)
    np.testing.assert_allclose(losses, expected, rtol=1e-5)
    assert state.keys() == wanted.keys()
    for name, value in state.items():
        np.testing.assert_allclose(value, wanted[name], rtol=1e-3, atol=1e-5, err_msg=name)


def test_the_plan_really_computes_the_norms_again():
    def norms(every):
        *_, plans = train(noisy_block, every)
        names = collections.Counter(each.op.name for p in plans for each in p.graph.instructions)
        return names["batch_norm"]

    assert norms(2) == 2 * norms(0) == 12


def test_checkpoints_are_required_and_checked():
    with static.program_guard(static.Program(), static.Program()):
        loss = static.nn.fc(static.data("x", [2, 3]), 1).mean()
        optimizer = RecomputeOptimizer(paddle.optimizer.SGD())
        with pytest.raises(RuntimeError, match="_set_checkpoints"):
            optimizer.minimize(loss)
        optimizer._set_checkpoints(["missing"])
        with pytest.raises(ValueError, match="missing"):
            optimizer.minimize(loss)
