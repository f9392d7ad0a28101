import copy
import functools
import pickle

import numpy as np
import pytest

from sampan.core import Parameter, Tensor, to_tensor
from sampan.optimizer import SGD, Adam, AdamW, Momentum, lr

KINDS = [SGD, Momentum, Adam, functools.partial(AdamW, amsgrad=True)]


def build(kind=Adam, dtype="float32", names="wb", **settings):
    params = [Parameter(to_tensor(np.linspace(-1, 2, 5), dtype), name) for name in names]
    schedule = lr.LinearWarmup(lr.CosineAnnealingDecay(0.1, 9), 2, 0.01, 0.1)
    return kind(schedule, parameters=params, **settings)


def train(optimizer, steps):
    for _ in range(steps):
        for param in optimizer._parameter_list:
            (param * param * param).backward()
        optimizer.step()
        optimizer.clear_grad()
        optimizer._learning_rate.step()
    return [param.tolist() for param in optimizer._parameter_list]


def frozen(tree):
    if isinstance(tree, dict):
        return {key: frozen(value) for key, value in tree.items()}
    return tree.numpy() if isinstance(tree, Tensor) else tree


def test_keys_are_paddles():
    optimizer = build(amsgrad=True, names="w")
    assert list(optimizer.state_dict()) == ["LR_Scheduler"]
    train(optimizer, 1)
    state = optimizer.state_dict()
    slots = ["moment1", "moment2", "moment2_max", "beta1_pow_acc", "beta2_pow_acc"]
    assert list(state) == [*(f"w_{slot}_0" for slot in slots), "LR_Scheduler"]
    assert state["w_beta1_pow_acc_0"].tolist() == pytest.approx([0.81])

    optimizer = build(Momentum, "float16", "w", multi_precision=True, name="first")
    train(optimizer, 1)
    state = optimizer.state_dict()
    assert list(state) == ["w_fp32_master_0_first_velocity_0", "master_weights", "LR_Scheduler"]
    assert state["master_weights"]["w"].dtype.label == "float32"


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("steps_before_loading", [0, 2])
def test_resuming_is_exact(kind, dtype, steps_before_loading):
    original, resumed = (build(kind, dtype, multi_precision=True) for _ in range(2))
    train(original, 4)
    train(resumed, steps_before_loading)
    resumed.set_state_dict(frozen(original.state_dict()))
    for target, source in zip(resumed._parameter_list, original._parameter_list, strict=True):
        target.set_value(source)
    assert train(resumed, 4) == train(original, 4)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_goes_on_alone(duplicate):
    original = build()
    train(original, 3)
    assert train(duplicate(original), 3) == train(original, 3)


def test_loading_copies_and_ignores_the_number_that_ends_a_key():
    source, target = build(Momentum), build(Momentum)
    train(source, 2)
    expected = frozen(source.state_dict())
    target.set_state_dict({k.replace("y_0", "y_1"): v for k, v in source.state_dict().items()})
    train(source, 1)
    np.testing.assert_equal(frozen(target.state_dict()), expected)


def test_the_state_of_a_new_optimizer_fits_only_a_new_one():
    optimizer = build()
    initial = optimizer.state_dict()
    optimizer.set_state_dict(initial)
    assert train(optimizer, 2) == train(build(), 2)
    with pytest.raises(ValueError, match="w_moment1_0 is missing"):
        optimizer.set_state_dict(initial)


def trained_state(**settings):
    source = build(**settings)
    train(source, 2)
    return source.state_dict()


def test_a_new_optimizer_refuses_a_whole_checkpoint():
    with pytest.raises(ValueError, match="no parameter takes optimizer"):
        build().set_state_dict({"optimizer": trained_state()})


def test_a_parameter_without_state_is_reported_only_when_it_is_used():
    optimizer = build()
    optimizer.set_state_dict({**trained_state(names="w"), "epoch": 3})
    with pytest.warns(UserWarning, match="lacked b_moment1_0"):
        train(optimizer, 1)

    optimizer = build()
    optimizer.set_state_dict(trained_state(names="wc"))
    with pytest.raises(ValueError, match="b_moment1_0 is missing, and no parameter takes c_"):
        train(optimizer, 1)


def test_a_copy_takes_the_state_that_the_first_release_saved_under_its_originals_name():
    state = trained_state(dtype="float16", multi_precision=True)
    optimizer = build(dtype="float16", names=["w_deepcopy_4", "b_deepcopy_5"], multi_precision=True)
    optimizer.set_state_dict(state)
    found = frozen(optimizer.state_dict())
    key = "_fp32_master_0_moment2_0"
    np.testing.assert_equal(found[f"b_deepcopy_5{key}"], state[f"b{key}"].numpy())
    assert found["master_weights"]["w_deepcopy_4"].tolist() == state["master_weights"]["w"].tolist()


def renamed(state):
    return {key.replace("b_", "c_"): value for key, value in state.items()}


def without(key):
    return lambda state: {name: value for name, value in state.items() if name != key}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (without("b_moment2_0"), "b_moment2_0 is missing"),
        (without("LR_Scheduler"), "LR_Scheduler is missing"),
        (renamed, "b_moment1_0 is missing, and no parameter takes c_"),
        (lambda state: {**state, "b_moment1_0": np.zeros(4)}, r"b_moment1_0 has shape \[4\]"),
        (lambda state: {**state, "b_moment1_0": "zeros"}, "b_moment1_0 is 'zeros'"),
        (lambda state: {**state, "master_weights": 3}, "master_weights is 3"),
        (lambda state: {**state, "LR_Scheduler": {"last_epoch": 7}}, "no last_lr"),
        (lambda state: {**state, "LR_Scheduler": {"last_epoch": 7, "last_lr": 1}}, "no last_epoch"),
        (lambda state: "model.pdopt", "must be a dict"),
    ],
)
def test_a_damaged_state_changes_nothing(damage, message):
    source, target = build(), build()
    train(source, 4)
    train(target, 1)
    before = frozen(target.state_dict())
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        target.set_state_dict(damage(source.state_dict()))
    np.testing.assert_equal(frozen(target.state_dict()), before)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_parameters_of_one_name_keep_their_own_state(dtype):
    original, resumed = (build(dtype=dtype, names="ww", multi_precision=True) for _ in range(2))
    original._parameter_list[1].set_value(original._parameter_list[1] * -2)
    train(original, 3)
    resumed.set_state_dict(frozen(original.state_dict()))
    for target, source in zip(resumed._parameter_list, original._parameter_list, strict=True):
        target.set_value(source)
    assert train(resumed, 3) == train(original, 3)
