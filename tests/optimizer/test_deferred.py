"""A large parameter's fused update gives the bits that one op after another does."""

import numpy as np
import pytest

from sampan import optimizer
from sampan.core import Parameter, to_tensor
from sampan.core.dispatch.modes import GlobalMode, set_global_mode
from sampan.optimizer import unfused

CASES = [
    *((name, {}) for name in ["Adagrad", "DecayedAdagrad", "Adamax", "Lamb", "Rprop", "Ftrl"]),
    *((name, {"weight_decay": 0.1}) for name in ["Adadelta", "RMSProp", "NAdam", "RAdam"]),
    ("RMSProp", {"momentum": 0.5, "centered": True}),
    ("Lamb", {"lamb_weight_decay": 0.0}),
    ("Lamb", {"multi_precision": True}),
    ("ASGD", {"batch_num": 2}),
    ("LarsMomentum", {"momentum": 0.5}),
]


def three_steps(name, settings, dtype="float32"):
    rng = np.random.default_rng(0)

    def draw(shape):
        return to_tensor(rng.standard_normal(shape, "float32")).astype(dtype)

    params = [Parameter(draw(shape)) for shape in [(257, 259), (3,)]]
    stepper = getattr(optimizer, name)(0.1, parameters=params, **settings)
    for _ in range(3):
        stepper.apply_gradients([(param, draw(param.shape)) for param in params])
    state = stepper.state_dict()
    masters = state.pop("master_weights", {})
    return [x.numpy().tobytes() for x in [*params, *state.values(), *masters.values()]]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(("name", "settings"), CASES)
def test_weights_and_state_are_those_of_eager_ops(name, settings, dtype, monkeypatch):
    found = three_steps(name, settings, dtype)
    monkeypatch.setattr(unfused, "is_worth_deferring", lambda _: False)
    assert found == three_steps(name, settings, dtype)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_step_is_one_pass(dtype):
    passes = []

    class Watcher(GlobalMode):
        def __call__(self, op, arguments):
            if any(getattr(x, "size", 0) > 3 for x, _ in op.tensors_in(arguments)):
                passes.append(op.name)
            return super().__call__(op, arguments)

    set_global_mode("watcher", Watcher())
    try:
        three_steps("RMSProp", {}, dtype)
    finally:
        set_global_mode("watcher", None)
    assert passes.count("overwrite_chain") == 3
    assert not {"multiply", "elementwise_chain", "overwrite"} & set(passes)
