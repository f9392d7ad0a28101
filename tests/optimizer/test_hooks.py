"""Subclasses that override or call the parts of Paddle's step."""

import functools

import numpy as np
import pytest

from sampan import optimizer as optimizers
from sampan.core import Parameter, ops, to_tensor
from sampan.optimizer import SGD, AdamW, ClipGradByGlobalNorm, L1Decay, L2Decay, Optimizer
from sampan.optimizer.param_groups import flatten
from sampan.optimizer.regularizer import WeightDecayRegularizer


def parameters(dtype="float32"):
    settings = [{}, {"learning_rate": 0.5}, {"regularizer": L1Decay(0.25)}]
    return [
        Parameter(to_tensor([1.0, -2.0], dtype), f"w{'_b' * i}", **own)
        for i, own in enumerate(settings)
    ]


def train(optimizer, steps=1, power=1):
    params = flatten(optimizer._parameter_list)
    for _ in range(steps):
        for param in params:
            (param**power).sum().backward()
        optimizer.step()
        optimizer.clear_grad()
    return np.array([param.tolist() for param in params])


def in_parts(kind):
    class Overriding(kind):
        def _append_optimize_op(self, block, param_and_grad):
            self.calls = getattr(self, "calls", 0) + 1
            return super()._append_optimize_op(block, param_and_grad)

    return Overriding


@pytest.mark.parametrize("is_grouped", [False, True])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {"weight_decay": 0.1}) for name in ["SGD", "Adam", "Adamax", "Adagrad", "ASGD"]),
        *((name, {}) for name in ["Adadelta", "RMSProp", "Lamb", "NAdam", "RAdam", "Rprop"]),
        ("Momentum", {"weight_decay": 0.1, "rescale_grad": 0.5}),
        ("AdamW", {"lr_ratio": lambda p: len(p.name) / 4, "apply_decay_param_fun": "w".__eq__}),
        ("AdamW", {"multi_precision": True}),
    ],
)
def test_the_step_in_parts_equals_the_fused_one(name, settings, is_grouped):
    def build(kind):
        params = parameters("float16" if "multi_precision" in settings else "float32")
        own = {"learning_rate": 2.0, "weight_decay": 0.3, "beta1": 0.5, "momentum": 0.25}
        groups = [{"params": params[:1], **own}, {"params": params[1:]}]
        given = groups if is_grouped else params
        return kind(0.1, parameters=given, grad_clip=ClipGradByGlobalNorm(3), **settings)

    fused, parted = build(getattr(optimizers, name)), build(in_parts(getattr(optimizers, name)))
    np.testing.assert_allclose(train(parted, 3, 2), train(fused, 3, 2), rtol=1e-5)
    assert parted.calls == 9
    assert not fused._is_overridden()
    assert parted.state_dict().keys() == fused.state_dict().keys()


class Lion(Optimizer):
    def _create_accumulators(self, block, parameters):
        for param in parameters:
            self._add_accumulator("moment", param)

    def _append_optimize_op(self, block, pair):
        param, grad = pair
        moment = self._get_accumulator("moment", param)
        param.subtract_(self._create_param_lr(pair) * (0.9 * moment + 0.1 * grad).sign())
        ops.assign(0.99 * moment + 0.01 * grad, moment)


def test_an_optimizer_on_the_base_class_trains_and_resumes():
    original, resumed = Lion(0.25, parameters()), Lion(0.25, parameters())
    assert train(original, 2).tolist() == [[0.5, -2.5], [0.75, -2.25], [0.5, -2.5]]
    assert list(original.state_dict()) == ["w_moment_0", "w_b_moment_0", "w_b_b_moment_0"]
    resumed.set_state_dict(original.state_dict())
    train(resumed), train(original)
    for name, moment in original._accumulators["moment"].items():
        assert resumed._accumulators["moment"][name].tolist() == moment.tolist()


@pytest.mark.parametrize("wrap", [lambda state: state, lambda state: {"optimizer": state}])
def test_an_optimizer_on_the_base_class_refuses_anothers_state(wrap):
    other, lion = AdamW(parameters=parameters()), Lion(0.25, parameters())
    train(other)
    lion.set_state_dict(wrap(other.state_dict()))
    with pytest.raises(ValueError, match="w_moment_0 is missing"):
        train(lion)


def doubled(pairs):
    return [(param, grad * 2) for param, grad in pairs]


@pytest.mark.parametrize(
    ("name", "override"),
    [
        ("_create_param_lr", lambda self, pair: 0.5),
        ("_global_learning_rate", lambda self: to_tensor(0.5)),
        ("_create_regularization_of_grad", lambda self, param, grad, _: grad * 2),
        ("append_regularization_ops", lambda self, pairs, _: doubled(pairs)),
        ("_finish_update", lambda self, block, pairs: pairs[0][0].subtract_(to_tensor(0.25))),
        (
            "_create_optimization_pass",
            lambda self, pairs: SGD._create_optimization_pass(self, doubled(pairs)),
        ),
        (
            "_apply_optimize",
            lambda self, loss, startup_program, params_grads: SGD._apply_optimize(
                self, loss, startup_program, doubled(params_grads)
            ),
        ),
    ],
)
def test_each_hook_counts_on_a_class_or_an_instance(name, override):
    subclassed = type("Own", (SGD,), {name: override})(0.25, parameters()[:1])
    patched = SGD(0.25, parameters()[:1])
    setattr(patched, name, functools.partial(override, patched))
    assert train(subclassed).tolist() == train(patched).tolist() == [[0.5, -2.5]]


def test_hooks_see_each_group_with_its_defaults():
    seen = []

    class Own(AdamW):
        def _update_param_group(self, parameters):
            seen.append((parameters["weight_decay"], parameters["beta1"], parameters.get("tag")))
            return super()._update_param_group(parameters)

    a, b, _ = parameters()
    train(Own(parameters=[{"params": [a], "tag": 1}, {"params": [b], "beta1": 0.5}]))
    assert set(seen) == {(0.01, 0.9, 1), (0.01, 0.5, None)}


@pytest.mark.parametrize(
    "extend",
    [
        lambda optimizer, param: optimizer._parameter_list.append(param),
        lambda optimizer, param: optimizer._param_groups.append({"params": [param]}),
        lambda optimizer, param: optimizer._add_param_group({"params": param}),
        lambda optimizer, param: setattr(optimizer, "_parameter_list", [param]),
    ],
)
@pytest.mark.parametrize("kind", [SGD, in_parts(SGD)])
def test_parameters_that_are_added_later_are_trained(kind, extend):
    optimizer, param = kind(0.25, parameters()), parameters()[0]
    train(optimizer)
    extend(optimizer, param)
    assert train(optimizer, 2)[-1].tolist() == [0.5, -2.5]


def test_own_clips_and_regularizers_are_called_as_paddle_calls_them():
    class Doubling(ClipGradByGlobalNorm):
        def _dygraph_clip(self, params_grads):
            return doubled(params_grads)

    class Echo(WeightDecayRegularizer):
        def __call__(self, param, grad, block):
            return grad

    class Harsher(L2Decay):
        def __call__(self, param, grad, block):
            return super().__call__(param, grad, block) * 2

    optimizer = SGD(0.25, parameters()[:1], Echo(), Doubling(1e-3))
    assert train(optimizer).tolist() == [[0, -3]]
    assert train(SGD(0.25, parameters()[:1], Harsher(1))).tolist() == [[0.25, -1.25]]


def test_decay_that_a_subclass_applies_first_is_not_applied_again():
    class Own(AdamW):
        def _append_optimize_op(self, block, pair):
            self._append_decoupled_weight_decay(block, pair)
            return super(AdamW, self)._append_optimize_op(block, pair)

    found, expected = (
        kind(0.1, parameters=parameters(), weight_decay=0.5) for kind in (Own, AdamW)
    )
    np.testing.assert_allclose(train(found, 3), train(expected, 3), rtol=1e-5)
