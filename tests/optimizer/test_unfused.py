"""The optimizers that are written in ordinary ops, against what Paddle computed."""

import numpy as np
import pytest

from sampan import optimizer
from sampan.core import Parameter, to_tensor

SLOW = {"epsilon": 0.1, "beta1": 0.7, "beta2": 0.8}

# Eight steps down x**4 - x at a rate of 0.1, in Paddle 3.3.1, or 1.8.5 for the last three.
CASES = [
    (
        "Adagrad",
        {"epsilon": 0.1, "initial_accumulator_value": 0.2, "weight_decay": 0.1},
        [0.714616, -0.128668, 0.560255],
    ),
    (
        "Adadelta",
        {"epsilon": 0.1, "rho": 0.8, "weight_decay": 0.1},
        [0.678371, -0.020727, 0.585336],
    ),
    ("Adamax", SLOW, [0.531052, 0.355028, 0.677078]),
    ("RMSProp", {"epsilon": 0.1, "rho": 0.8}, [0.630717, 0.444926, 0.629961]),
    (
        "RMSProp",
        {"epsilon": 0.1, "rho": 0.8, "momentum": 0.5, "centered": True},
        [0.654596, 0.598548, 0.647458],
    ),
    ("Lamb", {**SLOW, "lamb_weight_decay": 0.1}, [0.57332, -0.00661, 0.653701]),
    ("Lamb", {"exclude_from_weight_decay_fn": lambda _: True}, [0.441681, 0.280057, 0.762414]),
    ("Lamb", {"lamb_weight_decay": 0.0, "always_adapt": True}, [0.577878, -0.012731, 0.703923]),
    ("NAdam", {**SLOW, "momentum_decay": 0.5}, [0.610941, 0.171248, 0.648331]),
    ("RAdam", {**SLOW, "beta2": 0.9}, [0.509382, 0.200185, 0.657425]),
    ("ASGD", {"batch_num": 3}, [0.641784, 0.408603, 0.647344]),
    ("Rprop", {"learning_rate_range": (0.02, 0.13), "etas": (0.4, 1.1)}, [0.6482, 0.481, 0.6018]),
    ("DecayedAdagrad", {"decay": 0.8, "epsilon": 0.1}, [0.631137, 0.409695, 0.62996]),
    ("Ftrl", {"l1": 0.5, "l2": 0.5, "lr_power": -0.3}, [0.649416, 0.028503, 0.571359]),
    (
        "LarsMomentum",
        {"momentum": 0.5, "lars_coeff": 0.5, "lars_weight_decay": 0.1},
        [0.615554, -0.084851, 0.508584],
    ),
]


def descend(x, stepper, steps):
    for _ in range(steps):
        (x**4 - x).sum().backward()
        stepper.step()
        stepper.clear_grad()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("name", "settings", "expected"), CASES)
def test_a_resumed_run_ends_where_paddles_does(name, settings, expected, dtype):
    x = Parameter(to_tensor([1.0, -0.5, 0.25], dtype))
    first, second = (getattr(optimizer, name)(0.1, parameters=[x], **settings) for _ in range(2))
    descend(x, first, 4)
    second.set_state_dict({key: value.numpy() for key, value in first.state_dict().items()})
    descend(x, second, 4)
    np.testing.assert_allclose(x.numpy(), expected, atol=3e-5)


@pytest.mark.parametrize(("name", "settings"), [case[:2] for case in CASES])
def test_scalars_half_precision_and_zero_gradients_stay_finite(name, settings):
    params = [Parameter(to_tensor(0.0)), Parameter(to_tensor([0.0, 1.0], "float16"))]
    stepper = getattr(optimizer, name)(0.1, parameters=params, **settings)
    for _ in range(2):
        (params[0] * 0 + params[1][1].astype("float32")).backward()
        stepper.step()
    assert params[0].item() == params[1][0].item() == 0
    assert params[1][1].item() < 1


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("Adagrad", "moment"),
        ("Adadelta", "_avg_squared_grad _avg_squared_update"),
        ("Adamax", "moment inf_norm beta1_pow_acc"),
        ("RMSProp", "momentum mean_square mean_grad"),
        ("Lamb", "moment1 moment2 beta1_pow_acc beta2_pow_acc"),
        ("NAdam", "momentum_decay_pow beta2_pow mu_product moment1 moment2"),
        ("RAdam", "beta1_pow beta2_pow rho moment1 moment2"),
        ("ASGD", "d y m"),
        ("Rprop", "prevs learning_rates"),
    ],
)
def test_state_has_paddles_keys(name, keys):
    x = Parameter(to_tensor([1.0]), "x")
    stepper = getattr(optimizer, name)(0.1, parameters=[x])
    descend(x, stepper, 1)
    assert list(stepper.state_dict()) == [f"x_{key}_0" for key in keys.split()]


def test_a_groups_settings_replace_the_optimizers():
    x = Parameter(to_tensor([1.0, -0.5, 0.25]))
    descend(x, optimizer.Adamax(0.1, parameters=[{"params": [x], **SLOW}]), 8)
    np.testing.assert_allclose(x.numpy(), CASES[2][2], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("Adamax", {"beta1": 1.0}, "beta1 is 1.0"),
        ("RMSProp", {"epsilon": -1}, "epsilon is -1"),
        ("ASGD", {"batch_num": 0}, "batch_num is 0"),
        ("Rprop", {"etas": (1.5, 2)}, "etas is"),
        ("Rprop", {"learning_rate_range": (1, 2)}, "learning_rate is 0.1"),
        ("LBFGS", {"line_search_fn": "armijo"}, "line_search_fn is 'armijo'"),
    ],
)
def test_bad_settings_are_named(name, settings, message):
    with pytest.raises(ValueError, match=message):
        getattr(optimizer, name)(0.1, **settings)


@pytest.mark.parametrize(
    ("settings", "expected", "evaluations"),
    [
        ({"learning_rate": 0.1, "max_iter": 3}, [-1.092814, 1.031994], 6),
        ({"line_search_fn": "strong_wolfe", "max_iter": 3}, [-0.939022, 0.869866], 6),
        ({"line_search_fn": "strong_wolfe", "history_size": 2}, [1, 1], None),
    ],
)
def test_lbfgs_follows_paddle_through_a_valley(settings, expected, evaluations):
    x = Parameter(to_tensor([-1.2, 1.0]))

    def closure():
        x.clear_gradient()
        loss = (1 - x[0]) ** 2 + 10 * (x[1] - x[0] ** 2) ** 2
        loss.backward()
        return loss

    first, second = (optimizer.LBFGS(parameters=[x], **settings) for _ in range(2))
    assert first.step(closure).item() == pytest.approx(6.776)
    second.set_state_dict(first.state_dict())
    second.step(closure)
    np.testing.assert_allclose(x.numpy(), expected, atol=1e-4)
    assert evaluations in (None, second.state["func_evals"])


def test_lbfgs_minimises_the_penalised_loss():
    x = Parameter(to_tensor([3.0], "float64"))

    def closure():
        x.clear_gradient()
        loss = ((x - 1) ** 2).sum()
        loss.backward()
        return loss

    optimizer.LBFGS(line_search_fn="strong_wolfe", parameters=[x], weight_decay=2.0).step(closure)
    assert x.item() == pytest.approx(0.5)


def test_look_ahead_and_model_average_follow_paddle():
    x = Parameter(to_tensor([1.0]))
    ahead = optimizer.LookAhead(optimizer.SGD(1.0, [x]), alpha=0.25, k=3)
    average, values, means = optimizer.ModelAverage(0.5, [x], 2, 3), [], []
    for _ in range(8):
        x.sum().backward()
        ahead.step()
        ahead.clear_grad()
        average.step()
        with average.apply():
            means.append(x.item())
        values.append(x.item())
    assert values == [0, -1, -0.5, -1.5, -2.5, -1.25, -2.25, -3.25]
    assert means == [0, -0.5, -0.5, -1, -1.5, -1.4375, -2, -2.3125]
