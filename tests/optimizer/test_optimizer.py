"""Trajectories against the textbook rules in NumPy, and the settings that change them."""

import numpy as np
import pytest

from sampan.core import Parameter, to_tensor
from sampan.core.dispatch.modes import using_mode
from sampan.optimizer import (
    SGD,
    Adam,
    AdamW,
    ClipGradByGlobalNorm,
    ClipGradByValue,
    L1Decay,
    L2Decay,
    Momentum,
    lr,
)
from sampan.optimizer.param_groups import flatten


def parameter(value=1.0, dtype="float32", grad=2.0, **settings):
    param = Parameter(to_tensor([value], dtype), **settings)
    param.grad = None if grad is None else to_tensor([grad], dtype)
    return param


def stepped(optimizer):
    optimizer.step()
    return [param.item() for param in flatten(optimizer._parameter_list)]


def descend(x, gradient, steps, momentum=0.0, use_nesterov=False, weight_decay=0, rescale_grad=1):
    velocity = 0
    for _ in range(steps):
        g = rescale_grad * gradient(x) + weight_decay * x
        velocity = momentum * velocity + g
        x = x - 0.05 * (g + momentum * velocity if use_nesterov else velocity)
    return x


def adam(x, gradient, steps, beta1=0.9, beta2=0.999, epsilon=1e-8, amsgrad=False, **decays):
    m = v = peak = 0
    for t in range(1, steps + 1):
        g = gradient(x) + decays.get("weight_decay", 0) * x
        m, v = beta1 * m + (1 - beta1) * g, beta2 * v + (1 - beta2) * g**2
        peak = np.maximum(peak, v) if amsgrad else v
        move = m / (1 - beta1**t) / (np.sqrt(peak / (1 - beta2**t)) + epsilon)
        x = x - 0.05 * (move + decays.get("decoupled", 0) * x)
    return x


def adamw(*args, weight_decay=0.01, **settings):
    return adam(*args, decoupled=weight_decay, **settings)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-5), ("float64", 1e-12)])
@pytest.mark.parametrize(
    ("kind", "reference", "settings"),
    [
        (SGD, descend, {}),
        (SGD, descend, {"weight_decay": 0.3}),
        (Momentum, descend, {"momentum": 0.8, "weight_decay": 0.1, "rescale_grad": 0.5}),
        (Momentum, descend, {"momentum": 0.5, "use_nesterov": True}),
        (Adam, adam, {}),
        (Adam, adam, {"beta1": 0.5, "beta2": 0.6, "epsilon": 0.1, "weight_decay": 0.2}),
        (Adam, adam, {"beta2": 0.5, "amsgrad": True}),
        (AdamW, adamw, {}),
        (AdamW, adamw, {"weight_decay": 0.5, "beta2": 0.5, "amsgrad": True}),
    ],
)
@pytest.mark.parametrize("in_group", [False, True])
def test_trajectories_follow_the_rules(kind, reference, settings, dtype, tolerance, in_group):
    start = np.random.default_rng(0).uniform(-1, 1, (5, 7))
    x = Parameter(to_tensor(start, dtype))
    if in_group:
        optimizer = kind(0.05, parameters=[{"params": [x], **settings}])
    else:
        optimizer = kind(0.05, parameters=[x], **settings)
    for _ in range(20):
        (x * x * x * x - x).backward()
        optimizer.step()
        optimizer.clear_grad()
    expected = reference(start, lambda x: 4 * x**3 - 1, 20, **settings)
    np.testing.assert_allclose(x.numpy(), expected, atol=tolerance)


def test_a_parameters_settings_replace_the_optimizers():
    params = [
        parameter(),
        parameter(learning_rate=0.5),
        parameter(regularizer=L2Decay(4)),
        parameter(-3, regularizer=L1Decay(4)),
        parameter(need_clip=False),
        parameter(trainable=False),
        parameter(grad=None),
        parameter(dtype="float64"),
    ]
    optimizer = SGD(0.25, params, weight_decay=2, grad_clip=ClipGradByValue(1))
    assert stepped(optimizer) == [0.25, 0.625, -0.25, -2.25, 0, 1, 1, 0.25]


def test_a_groups_settings_replace_its_parameters_and_each_is_clipped_alone():
    own = {"learning_rate": 2.0, "regularizer": L2Decay(1)}
    groups = [
        {"params": [parameter(**own)], "learning_rate": 0.5, "weight_decay": 3.0},
        {"params": parameter(**own)},
        {"params": iter([parameter()]), "grad_clip": None},
    ]
    assert stepped(SGD(0.25, groups, grad_clip=ClipGradByGlobalNorm(1))) == [0.5, 0.75, 0.5]


def test_adamw_chooses_what_decays_and_scales_each_rate():
    params = [
        parameter(name="w"),
        parameter(name="b"),
        parameter(name="r", regularizer=L2Decay(-4)),
    ]
    optimizer = AdamW(
        0.1,
        parameters=params,
        weight_decay=0.5,
        lr_ratio=lambda param: 2 if param.name == "w" else 1,
        apply_decay_param_fun=lambda name: name != "b",
    )
    assert stepped(optimizer) == pytest.approx([0.7, 0.9, 1.05])


def test_coefficients_that_are_tensors_are_read_at_each_step():
    decay = to_tensor(0.0)
    optimizer = AdamW(0.1, to_tensor([0.5]), parameters=[parameter()], weight_decay=decay)
    assert stepped(optimizer) == pytest.approx([0.9])
    decay.set_value(to_tensor(5.0))
    assert stepped(optimizer) == pytest.approx([0.35])


def test_the_rate_follows_set_lr_and_then_a_schedule():
    optimizer, schedule = SGD(0.5, [parameter()]), lr.StepDecay(1, 1, 0.5)
    assert stepped(optimizer) == [0]
    optimizer.set_lr(0.25)
    assert stepped(optimizer) == [-0.5]
    optimizer.set_lr_scheduler(schedule)
    assert stepped(optimizer) == [-2.5]
    schedule.step()
    assert (optimizer.get_lr(), stepped(optimizer)) == (0.5, [-3.5])
    with pytest.raises(RuntimeError, match="follows a StepDecay"):
        optimizer.set_lr(0.1)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("kind", [SGD, Momentum, Adam, AdamW])
def test_master_weights_keep_steps_too_small_for_half_precision(kind, dtype):
    wide, kept, rounded = parameter(grad=0.1), parameter(1, dtype, 0.1), parameter(1, dtype, 0.1)
    for param in (wide, kept, rounded):
        optimizer = kind(2e-4, parameters=[param], multi_precision=param is kept)
        for _ in range(200):
            optimizer.step()
    assert kept.dtype.label == dtype
    assert rounded.item() == 1 > kept.item()
    assert kept.item() == pytest.approx(wide.item(), abs=4e-3)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("has_masters", [False, True])
@pytest.mark.parametrize("shapes", [[(), (3, 7), (131, 257)], [(0,), (9,)]])
@pytest.mark.parametrize("kind", [SGD, Momentum, Adam])
def test_half_precision_takes_the_step_of_float32_and_rounds_once(kind, shapes, has_masters, dtype):
    rng = np.random.default_rng(0)

    def draw(shape):
        return to_tensor(np.asarray(rng.standard_normal(shape), "float32")).astype(dtype)

    halves = [Parameter(draw(shape)) for shape in shapes]
    singles = [Parameter(x.detach().astype("float32")) for x in halves]
    settings = {"weight_decay": 0.25, "multi_precision": has_masters}
    ours, theirs = (kind(0.01, parameters=each, **settings) for each in (halves, singles))
    for _ in range(3):
        grads = [draw(shape) for shape in shapes]
        ours.apply_gradients(zip(halves, grads, strict=True))
        theirs.apply_gradients(zip(singles, (x.astype("float32") for x in grads), strict=True))
        for half, single in zip(halves, singles, strict=True):
            rounded = single.detach().astype(dtype).astype("float32")
            np.testing.assert_array_equal(half.detach().astype("float32"), rounded)
            if not has_masters:
                single.set_value(rounded)


def test_cleared_gradients_are_zeros_unless_they_are_dropped():
    param = parameter()
    optimizer = SGD(0.5, [param], weight_decay=1.0)
    optimizer.clear_grad()
    assert stepped(optimizer) == [0.5]
    optimizer.clear_grad(set_to_zero=False)
    assert (param.grad, stepped(optimizer)) == (None, [0.5])


def test_a_parameter_that_is_listed_twice_takes_two_steps():
    param = parameter(grad=1.0)
    assert stepped(Momentum(0.125, 0.5, [param, param])) == [1 - 0.125 * 2.5] * 2


def test_minimize_applies_the_stored_gradients_of_the_chosen_tensors():
    a, b, c = (to_tensor([1.0], stop_gradient=False) for _ in range(3))
    loss = a + b + c
    loss.backward()
    _, pairs = SGD(0.5, [a, b, c]).minimize(loss, no_grad_set={b.name, c})
    assert [param is a for param, _ in pairs] == [True]
    SGD(0.25).minimize(loss, parameters=[b])
    assert [a.item(), b.item(), c.item()] == [0.5, 0.75, 1]


def test_an_interrupt_at_any_op_leaves_the_weight_and_its_state_in_step():
    def run(interrupted_call):
        calls = []

        def mode(op, arguments):
            calls.append(op)
            if len(calls) == interrupted_call:
                raise KeyboardInterrupt
            return op.compute(*arguments)

        schedule = lr.StepDecay(0.1, 1, 0.5)
        clip = ClipGradByGlobalNorm(1)
        optimizer = Adam(schedule, parameters=[parameter(), parameter(3)], grad_clip=clip)
        for _ in range(2):
            try:
                with using_mode(mode):
                    optimizer.step()
            except KeyboardInterrupt:
                optimizer.step()
            schedule.step()
        return stepped(optimizer), len(calls)

    expected, count = run(None)
    assert [run(call)[0] for call in range(1, count + 1)] == [expected] * count


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda p: SGD("fast", [p]), TypeError, "SGD: learning_rate is 'fast'"),
        (lambda p: SGD(np.nan, [p]), ValueError, "learning_rate is nan"),
        (lambda p: SGD(0.1, p), TypeError, "list of tensors or of groups"),
        (lambda p: SGD(0.1, {"params": [p]}), TypeError, "not dict"),
        (lambda p: SGD(0.1, [("weight", p)]), TypeError, "must be a Tensor"),
        (lambda p: SGD(0.1, [{"weights": [p]}]), ValueError, "'params'"),
        (lambda p: SGD(0.1, [{"params": p}, {"params": p}]), ValueError, "more than one"),
        (lambda p: SGD(0.1, [p], grad_clip=1.0), TypeError, "grad_clip is 1.0"),
        (lambda p: SGD(0.1).step(), AttributeError, "parameters is None"),
        (lambda p: SGD(0.1, [parameter(1, "int32", 1)]).step(), TypeError, "floating-point"),
        (lambda p: Adam(0.1, [p]), TypeError, "Adam: beta1"),
        (lambda p: Adam(beta2=1.0, parameters=[p]), ValueError, r"beta2 is 1.0.*\[0, 1\)"),
        (lambda p: Adam(parameters=[{"params": p, "epsilon": -1}]), ValueError, "epsilon is -1"),
        (lambda p: AdamW(parameters=[p], weight_decay=L2Decay(1)), TypeError, "weight_decay"),
    ],
)
def test_bad_settings_are_named(make, error, message):
    with pytest.raises(error, match=message):
        make(parameter())


def test_adamw_refuses_the_positional_order_of_paddle_2():
    with pytest.raises(TypeError, match="Paddle 2 has lr_ratio in its position"):
        AdamW(0.1, 0.9, 0.999, 1e-8, None, 0.01, None, lambda name: True)
