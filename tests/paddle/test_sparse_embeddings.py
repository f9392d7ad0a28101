"""Row gradients, eagerly, in programs and under to_static. Fixed numbers are Paddle 2.6.2's."""

import copy

import numpy as np
import pytest

import paddle
from paddle import nn, optimizer, static
from paddle.nn import functional as F

BATCHES = [[0, 0, 1], [2], [0, 2]]


def table(sparse=True, rows=4, width=1, **settings):
    return nn.Embedding(
        rows, width, sparse=sparse, weight_attr=nn.initializer.Constant(1), **settings
    )


def ids(*values):
    return paddle.to_tensor(values, "int64")


def squares(layer, x):
    return (layer(x) ** 2).sum()


def eagerly(make, loss=squares, sparse=True, **settings):
    layer = table(sparse, **settings)
    stepper = make(layer.parameters())
    for batch in BATCHES:
        loss(layer, ids(*batch)).backward()
        stepper.step()
        stepper.clear_grad()
    return layer.weight.astype("float32").numpy().ravel()


def traced(make, loss=squares, **settings):
    return eagerly(make, paddle.jit.to_static(loss, full_graph=True), **settings)


def in_a_program(make, loss=squares, reload=False, **settings):
    main, startup = static.Program(), static.Program()
    paddle.enable_static()
    try:
        with static.program_guard(main, startup), static.scope_guard(static.Scope()):
            layer = table(**settings)
            make(None).minimize(loss(layer, static.data("x", [-1], "int64")))
            (executor := static.Executor()).run(startup)
            if reload:
                main = static.Program.parse_from_string(main.desc.serialize_to_string())
            for batch in BATCHES:
                (weight,) = executor.run(main, {"x": np.array(batch)}, [layer.weight.name])
    finally:
        paddle.disable_static()
    return weight.ravel()


def in_a_saved_program(make, loss=squares, **settings):
    return in_a_program(make, loss, True, **settings)


def kind(name, **settings):
    return lambda parameters: getattr(optimizer, name)(0.1, parameters=parameters, **settings)


LAZY = kind("Adam", lazy_mode=True)


@pytest.mark.parametrize("run", [eagerly, traced, in_a_program, in_a_saved_program])
@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (LAZY, [0.8537, 0.9256, 0.8582, 1]),
        (kind("Adam"), [0.8017, 0.8209, 0.8582, 1]),
        (
            kind("Adam", lazy_mode=True, grad_clip=nn.ClipGradByGlobalNorm(2.5)),
            [0.8485, 0.9256, 0.8584, 1],
        ),
        (
            kind("Adam", lazy_mode=True, grad_clip=nn.ClipGradByValue(2.5)),
            [0.8489, 0.9256, 0.8582, 1],
        ),
        (kind("Adam", lazy_mode=True, weight_decay=0.5), [0.7473, 0.7503, 0.72, 0.7016]),
    ],
)
def test_adam_moves_rows_as_paddle_does(run, make, expected):
    np.testing.assert_allclose(run(make), expected, atol=1e-4)


@pytest.mark.parametrize(
    "make",
    [
        *map(kind, ["SGD", "Momentum", "AdamW", "Adamax", "Adagrad", "Adadelta", "RMSProp"]),
        *map(kind, ["Lamb", "NAdam", "RAdam", "ASGD", "Rprop"]),
        kind("SGD", weight_decay=0.5),
        kind("SGD", weight_decay=paddle.regularizer.L1Decay(0.5)),
        kind("SGD", grad_clip=nn.ClipGradByNorm(1)),
    ],
)
def test_other_rules_give_what_a_dense_gradient_gives(make):
    np.testing.assert_allclose(eagerly(make), eagerly(make, sparse=False), rtol=1e-6)


def twice(layer, x):
    return squares(layer, x) + squares(layer, x[:1] + 1)


def tied(layer, x):
    return squares(layer, x) + layer.weight.mean()


def branching(layer, x):
    return static.nn.cond(x.sum() > 1, lambda: squares(layer, x), lambda: layer(x).sum())


@pytest.mark.parametrize("run", [traced, in_a_program, in_a_saved_program])
@pytest.mark.parametrize("loss", [twice, tied, branching])
@pytest.mark.parametrize("padding_idx", [None, -3])
def test_graphs_give_the_eager_numbers(run, loss, padding_idx):
    expected = eagerly(LAZY, loss, padding_idx=padding_idx)
    np.testing.assert_allclose(run(LAZY, loss, padding_idx=padding_idx), expected, rtol=1e-5)


def test_a_dense_contribution_makes_the_gradient_dense():
    np.testing.assert_allclose(eagerly(LAZY, tied), eagerly(LAZY, tied, sparse=False))
    for order in (1, -1):
        layer = table()
        for loss in [layer(ids(1, 1)).sum(), layer.weight.sum()][::order]:
            loss.backward()
        assert layer.weight.grad.tolist() == [[1], [3], [1], [1]]


def test_rows_add_up_and_are_read_as_in_paddle():
    layer = table()
    for batch in ([2, 0, 2], [3, 0]):
        layer(ids(*batch)).sum().backward()
    grad = layer.weight.grad
    assert (grad.is_selected_rows(), grad.rows(), grad.tolist()) == (
        True,
        [0, 2, 3],
        [[2], [2], [1]],
    )
    assert [each.tolist() for each in layer.weight.gradient()] == [[[2], [2], [1]], [0, 2, 3]]
    assert (layer.weight.detach() - grad / 2).tolist() == [[0], [1], [0], [0.5]]
    layer.weight.grad = copy.deepcopy(grad) * 2
    assert float(nn.utils.clip_grad_norm_(layer.parameters(), 3)) == 6
    np.testing.assert_allclose(layer.weight.grad.to_dense(), [[2], [0], [2], [1]], rtol=1e-5)
    layer.clear_gradients()
    assert layer.weight.grad is None


@pytest.mark.parametrize(
    "hook", [lambda g: g * 2, lambda g: paddle.scale(g, 2), lambda g: g.scale_(2)]
)
def test_a_hook_sees_and_replaces_the_values(hook):
    layer = table()
    layer.weight.register_hook(hook)
    layer(ids(3, 1)).sum().backward()
    assert layer.weight.grad.to_dense().tolist() == [[0], [2], [0], [2]]


def test_a_computed_table_and_higher_orders_get_dense_gradients():
    weight = table().weight
    F.embedding(ids(2, 2), weight.exp().log(), sparse=True).sum().backward()
    np.testing.assert_allclose(weight.grad, [[0], [0], [2], [0]], rtol=1e-6)
    loss = (F.embedding(ids(1), weight, sparse=True) ** 3).sum()
    (first,) = paddle.grad(loss, weight, create_graph=True)
    (second,) = paddle.grad(first.sum(), weight)
    assert second.tolist() == [[0], [6], [0], [0]]


def test_an_empty_batch_moves_nothing():
    layer = table()
    layer(ids()).sum().backward()
    LAZY(layer.parameters()).step()
    assert layer.weight.tolist() == [[1]] * 4


@pytest.mark.parametrize("multi_precision", [False, True])
def test_a_scaled_loss_in_half_precision(multi_precision):
    paddle.set_flags({"FLAGS_amp_on_cpu": True})
    try:
        layer, scaler = table().astype("float16"), paddle.amp.GradScaler(init_loss_scaling=64)
    finally:
        paddle.set_flags({"FLAGS_amp_on_cpu": False})
    stepper = kind("Adam", lazy_mode=True, multi_precision=multi_precision)(layer.parameters())
    for batch, factor in [([3], np.inf), *zip(BATCHES, [1] * 3, strict=True)]:
        scaler.scale(squares(layer, ids(*batch)) * factor).backward()
        scaler.step(stepper)
        scaler.update()
        stepper.clear_grad()
    np.testing.assert_allclose(layer.weight.numpy().ravel(), eagerly(LAZY), atol=2e-3)


@pytest.mark.parametrize("lookups", [1, 3])
def test_sgd_gives_the_same_bits_whether_or_not_the_gradient_was_read(lookups):
    rng = np.random.default_rng(0)
    picks = rng.zipf(1.3, (lookups, 4000)) % 3000
    weights = paddle.to_tensor(rng.standard_normal((4000, 19), np.float32))
    results = []
    for reads in (False, True):
        layer, batches = table(rows=3000, width=19), list(map(paddle.to_tensor, picks))
        stepper = optimizer.SGD(0.1, layer.parameters())
        sum((layer(batch) * weights).sum() for batch in batches).backward()
        batches[0].zero_()  # The next batch may arrive in the same memory.
        assert not reads or layer.weight.grad.rows() == np.unique(picks).tolist()
        stepper.step()
        assert layer.weight.grad.rows() == np.unique(picks).tolist()
        results.append(layer.weight.numpy())
    expected = np.ones((3000, 19))
    np.subtract.at(expected, picks, 0.1 * weights.numpy().astype(float))
    np.testing.assert_allclose(results[0], expected, atol=1e-4)
    np.testing.assert_array_equal(*results)
