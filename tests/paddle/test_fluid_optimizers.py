"""Optimizers and schedules in programs and in `fluid`. Paddle 1.8.5 printed the numbers."""

import numpy as np
import pytest

import paddle
from paddle import fluid, static
from paddle.fluid import dygraph, layers

START = [1.0, -0.5, 0.25]


@pytest.fixture(autouse=True)
def program():
    main = static.Program()
    with static.program_guard(main, static.Program()), static.scope_guard(fluid.Scope()):
        paddle.enable_static()
        with fluid.unique_name.guard():
            yield main
        paddle.disable_static()


def weight(values=START):
    start = paddle.nn.initializer.Assign(values)
    return paddle.create_parameter([len(values)], "float32", "w", default_initializer=start)


def started():
    executor = fluid.Executor()
    executor.run(fluid.default_startup_program())
    return executor


def held(variable):
    return np.array(variable.get_value()).tolist()


def trained(make, steps=8):
    """Return the weights after going down w**4 - w, in the present mode."""
    w = weight()
    if paddle.in_dynamic_mode():
        stepper = make([w])
        for _ in range(steps):
            loss = (w**4 - w).sum()
            loss.backward()
            stepper.minimize(loss)
            stepper.clear_gradients()
        return w.numpy()
    make(None).minimize((w**4 - w).sum())
    executor = started()
    for _ in range(steps):
        executor.run()
    return held(w)


@pytest.mark.parametrize("mode", [paddle.enable_static, paddle.disable_static])
@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("SGD", {}, [0.630576, 0.362875, 0.622121]),
        ("Momentum", {"momentum": 0.5}, [0.660063, 0.708981, 0.618457]),
        ("Adam", {"epsilon": 0.1}, [0.601195, -0.142973, 0.527453]),
        ("Adadelta", {"epsilon": 0.1, "rho": 0.8}, [0.600626, 0.763738, 0.772645]),
        ("Adamax", {"epsilon": 0.1, "beta1": 0.7, "beta2": 0.8}, [0.531052, 0.355028, 0.677078]),
        ("Lamb", {"lamb_weight_decay": 0.0}, [0.577877, -0.012732, 0.70392]),
        ("Ftrl", {}, [0.713533, -0.103687, 0.589054]),
    ],
)
def test_fluids_rules(name, settings, expected, mode):
    mode()
    kind = getattr(fluid.optimizer, f"{name}Optimizer")
    result = trained(lambda params: kind(0.1, parameter_list=params, **settings))
    np.testing.assert_allclose(result, expected, atol=3e-5)


@pytest.mark.parametrize("name", sorted({*paddle.optimizer.__all__} - {"LBFGS", "Optimizer", "lr"}))
def test_a_program_steps_as_eager_mode_does(name):
    def make(params):
        clip = paddle.nn.ClipGradByGlobalNorm(2.0)
        return getattr(paddle.optimizer, name)(0.1, parameters=params, grad_clip=clip)

    in_program = trained(make)
    paddle.disable_static()
    np.testing.assert_allclose(in_program, trained(make), atol=1e-4)


def test_the_rate_and_the_state_are_named_variables(program):
    w, adam = weight([1.0]), fluid.optimizer.Adam(0.5)
    operators, _ = adam.minimize(w.sum())
    assert [each.type for each in operators] == ["adam"]
    assert {each.name for each in program.list_vars() if each.persistable} == {
        *("w", "learning_rate_0", "w_moment1_0", "w_moment2_0"),
        *("w_beta1_pow_acc_0", "w_beta2_pow_acc_0"),
    }
    executor = started()
    adam._global_learning_rate().set_value(np.float32([0.25]))
    executor.run()
    assert held(w) == pytest.approx([0.75], abs=1e-4)


@pytest.mark.parametrize("mode", [paddle.enable_static, paddle.disable_static])
@pytest.mark.parametrize(
    ("name", "args", "expected"),
    [
        ("exponential_decay", (0.1, 2, 0.5, True), [0.1, 0.1, 0.05, 0.05, 0.025]),
        ("natural_exp_decay", (0.1, 2, 0.5), [0.1, 0.07788, 0.060653, 0.047237, 0.036788]),
        ("inverse_time_decay", (0.1, 2, 0.5), [0.1, 0.08, 0.066667, 0.057143, 0.05]),
        ("polynomial_decay", (0.1, 3, 0.01, 2.0), [0.1, 0.05, 0.02, 0.01, 0.01]),
        ("polynomial_decay", (0.1, 3, 0.01, 2.0, True), [0.1, 0.05, 0.02, 0.01, 0.02]),
        ("piecewise_decay", ([2, 4], [0.3, 0.2, 0.1]), [0.3, 0.3, 0.2, 0.2, 0.1]),
        ("noam_decay", (16, 3, 2.0), [0.096225, 0.19245, 0.288675, 0.25, 0.223607]),
        ("cosine_decay", (0.1, 2, 5), [0.1, 0.1, 0.090451, 0.090451, 0.065451]),
    ],
)
def test_schedules(name, args, expected, mode):
    mode()
    rate = getattr(layers, name)(*args)
    if paddle.in_dynamic_mode():
        rates = [rate().item() for _ in expected]
    else:
        executor = started()
        rates = [executor.run(fetch_list=[rate])[0].item() for _ in expected]
    assert rates == pytest.approx(expected, abs=1e-6)


def test_schedules_share_a_counter_that_testing_leaves_alone(program):
    rate = layers.linear_lr_warmup(layers.exponential_decay(0.1, 2, 0.5), 3, 0.01, 0.2)
    w, runs = weight([0.0]), layers.autoincreased_step_counter()
    fluid.optimizer.SGD(rate).minimize(w.sum())
    executor, test = started(), program.clone(for_test=True)
    for _ in range(4):
        executor.run()
        executor.run(test)
    assert held(w) == pytest.approx([-(0.01 + 0.073333 + 0.136667 + 0.035355)], abs=1e-5)
    assert held(runs) == [8]


def test_a_dygraph_schedule_moves_at_each_step_and_resumes():
    paddle.disable_static()
    w = weight([0.0])

    def make():
        rate = dygraph.LinearLrWarmup(dygraph.ExponentialDecay(1.0, 1, 0.5), 2, 1.0, 3.0)
        return fluid.optimizer.SGD(rate, [w])

    first, second, rates = make(), make(), []
    for stepper in (first, first, second, second):
        if len(rates) == 2:
            second.set_dict(first.state_dict())
        w.sum().backward()
        stepper.minimize(w.sum())
        stepper.clear_gradients()
        rates.append(stepper.current_step_lr())
    assert rates == [2, 0.5, 0.25, 0.125]
    assert w.item() == -sum(rates)


def test_dygraph_schedules_that_the_script_moves():
    paddle.disable_static()
    by_epoch, by_loss = dygraph.StepDecay(0.1, 2), dygraph.ReduceLROnPlateau(0.1, patience=0)
    for _ in range(2):
        by_epoch.epoch()
        by_loss.step(paddle.ones([1]))
    resumed = dygraph.StepDecay(0.1, 2)
    resumed.set_dict(by_epoch.state_dict())
    assert [resumed().item(), by_loss().item()] == pytest.approx([0.01, 0.01])


def test_averages_stand_in_for_a_programs_parameters():
    w = weight([1.0])
    fluid.optimizer.SGD(1.0).minimize(w.sum())
    moving = fluid.optimizer.ExponentialMovingAverage(0.5)
    moving.update()
    windowed = fluid.optimizer.ModelAverage(0.5, 2, 3)
    executor, seen = started(), {moving: [], windowed: []}
    for _ in range(4):
        for average, values in seen.items():
            with average.apply(executor):
                values += held(w)
        executor.run()
    assert held(w) == [-3]
    assert seen[moving] == pytest.approx([1, 0, -0.5 / 0.75, -1.25 / 0.875])
    assert seen[windowed] == [1, 0, -0.5, -1]


def test_lookahead():
    w = weight([1.0])
    fluid.optimizer.LookaheadOptimizer(fluid.optimizer.SGD(1.0), 0.25, 3).minimize(w.sum())
    executor, values = started(), []
    for _ in range(6):
        executor.run()
        values += held(w)
    assert values == [0, -1, 0.25, -0.75, -1.75, -0.5]
