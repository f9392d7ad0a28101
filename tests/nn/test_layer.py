import copy
import gc
import pickle
import weakref

import numpy as np
import pytest

from sampan import nn
from sampan.core import ops, set_default_dtype, to_tensor, unique_name


class MyNetV2(nn.Layer):
    def __init__(self):
        super().__init__()
        self.inner = nn.Linear(2, 2)
        self.scale = self.create_parameter([2])
        self.shift = self.create_parameter([2], is_bias=True)
        self.again = self.inner
        self.tied = self.scale
        self.scratch = ops.ones([1])
        self.register_buffer("steps", to_tensor([3]))

    def forward(self, x, offset=0):
        return self.inner(x) * self.scale + self.shift + offset


def names(named):
    return [name for name, _ in named]


def values(layer):
    return {key: value.tolist() for key, value in layer.state_dict().items()}


def test_parameters_are_named_after_their_layer():
    with unique_name.guard():
        net, other = MyNetV2(), nn.Linear(1, 1, "given", False)
        loose = nn.create_parameter([1], "float32", is_bias=True)
    assert [p.name for p in net.parameters()] == [
        "my_net_v2_0.w_0",
        "my_net_v2_0.b_0",
        "linear_0.w_0",
        "linear_0.b_0",
    ]
    assert (other.full_name(), other.weight.name, other.bias) == ("linear_1", "given", None)
    assert loose.name == "create_parameter_0.b_0"


@pytest.mark.parametrize(
    ("name", "scope"),
    [("LSTMCell", "lstm_cell"), ("Conv2DTranspose", "conv2d_transpose"), ("PReLU", "p_re_lu")],
)
def test_the_scope_is_the_class_name_in_snake_case(name, scope):
    with unique_name.guard():
        assert type(name, (nn.Layer,), {})().full_name() == f"{scope}_0"


def test_shared_members_are_listed_once_but_saved_under_each_name():
    net = MyNetV2()
    assert names(net.named_parameters()) == ["scale", "shift", "inner.weight", "inner.bias"]
    assert len(list(net.named_parameters(remove_duplicate=False))) == 7
    assert names(net.named_sublayers("net", include_self=True)) == ["net", "net.inner"]
    assert names(net.named_buffers()) == ["scratch", "steps"]
    assert len(net.parameters(include_sublayers=False)) == 2
    assert list(net.state_dict()) == [
        *["scale", "shift", "tied", "steps"],
        *["inner.weight", "inner.bias", "again.weight", "again.bias"],
    ]


def test_attributes_and_registries_stay_in_step():
    net, new = MyNetV2(), nn.Identity()
    net._sub_layers["inner"] = new
    assert net.inner is new
    del net._parameters["scale"], net.shift
    net._buffers.pop("steps")
    assert not any(hasattr(net, name) for name in ["scale", "shift", "steps"])
    net.tied = None
    assert net._parameters == {"tied": None}
    net._sub_layers = {"only": new}
    assert net.only is new
    assert not hasattr(net, "again")
    net.only = nn.create_parameter([1], "float32")
    assert (names(net.named_parameters()), net.sublayers()) == (["only"], [])


def test_a_replaced_buffer_stays_persistable():
    net = MyNetV2()
    net.steps = net.steps + 1
    assert values(net)["steps"] == [4]


def test_a_member_does_not_hide_a_method():
    net = nn.LayerDict({"train": nn.Identity()})
    assert net.eval().train().training is True
    assert isinstance(net["train"], nn.Identity)


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda net: setattr(net, "scale", ops.ones([2])), TypeError, "scale holds a Parameter"),
        (lambda net: setattr(net, "inner", 1), TypeError, "inner holds a Layer"),
        (lambda net: setattr(net, "steps", 1), TypeError, "steps holds a Tensor"),
        (lambda net: net.add_parameter("a.b", net.scale), KeyError, "dotted"),
        (lambda net: net.register_buffer("scale", net.steps), KeyError, "already exists"),
        (lambda net: net.add_sublayer("f", print), TypeError, "must be a Layer"),
        (lambda net: net.create_parameter([-1]), ValueError, r"\[-1\]"),
        (lambda net: net.create_parameter([1], attr=3), TypeError, "attr is 3"),
        (lambda net: net.to("gpu"), ValueError, "gpu"),
        (lambda net: net.to(dtype="bool"), TypeError, "dtype is bool"),
        (lambda net: nn.Layer()(), NotImplementedError, "forward"),
        (lambda net: setattr(object.__new__(MyNetV2), "a", net), ValueError, "__init__"),
    ],
)
def test_misuse_is_named(action, error, message):
    with pytest.raises(error, match=message):
        action(MyNetV2())


def test_param_attr_reaches_the_parameter():
    attr = nn.ParamAttr(learning_rate=0.5, regularizer="decay", trainable=False, need_clip=False)
    weight = nn.Linear(1, 1, attr).weight
    assert weight.optimize_attr == {"learning_rate": 0.5}
    assert (weight.regularizer, weight.stop_gradient, weight.need_clip) == ("decay", True, False)


def test_parameters_take_the_default_dtype():
    set_default_dtype("float64")
    try:
        assert nn.Linear(1, 1).weight.dtype.label == "float64"
    finally:
        set_default_dtype("float32")


def test_modes_and_apply_reach_every_layer():
    net, seen = nn.Sequential(MyNetV2()), []
    assert not any(layer.training for layer in net.eval().sublayers(include_self=True))
    assert net.train()[0].inner.training
    net.apply(seen.append)
    assert seen == [net[0].inner, net[0], net]


def test_hooks_amend_a_call_until_removed():
    layer = nn.Identity()
    hooks = [
        layer.register_forward_pre_hook(lambda _, inputs: inputs[0] + 1),
        layer.register_forward_pre_hook(lambda _, inputs: inputs[0] * 10, prepend=True),
        layer.register_forward_post_hook(lambda _, inputs, output: -output),
        layer.register_forward_post_hook(lambda *_: hooks[3].remove()),
    ]
    assert layer(2) == -21
    assert len(layer._forward_post_hooks) == 1
    for hook in hooks:
        hook.remove()
    assert layer(2) == 2
    layer.register_forward_pre_hook(lambda _, a, k: (a, {"input": k["x"]}), with_kwargs=True)
    layer.register_forward_post_hook(lambda _, a, k, output: (k, output), with_kwargs=True)
    assert layer(x=5) == ({"input": 5}, 5)


def test_a_state_dict_hook_edits_its_own_layer_only():
    net = nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1))
    net[1].register_state_dict_hook(lambda state: dict(list(state.items())[:1]))
    assert list(net.state_dict()) == ["0.weight", "0.bias", "1.weight"]


def test_loading_reports_what_did_not_fit():
    layer = nn.Linear(1, 2)
    state = {"weight": np.ones((2, 1), "float32"), "bias": np.float32([1, 2]), "extra": 0}
    with pytest.warns(UserWarning, match=r"weight: it has shape \[2, 1\]"):
        assert layer.set_state_dict(state) == (["weight"], ["weight", "extra"])
    assert layer.bias.tolist() == [1, 2]
    by_name = {p.name: ops.zeros_like(p) for p in layer.parameters()}
    assert layer.set_state_dict(by_name, use_structured_name=False) == ([], [])
    assert layer.bias.tolist() == [0, 0]


@pytest.mark.parametrize("bad", [np.array(["a", "b"]), np.ones(2), [1.0, 2.0], None])
def test_a_failed_load_changes_nothing(bad):
    net = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    before = values(net)
    state = {key: ops.full_like(value, 7) for key, value in net.state_dict().items()}
    with pytest.raises(TypeError, match=r"1\.bias"):
        net.set_state_dict({**state, "1.bias": bad})
    assert values(net) == before


def test_loading_can_swap_a_layers_own_tensors():
    net = nn.Sequential(nn.Linear(2, 2, None, False), nn.Linear(2, 2, None, False))
    before = values(net)
    net.set_state_dict({"0.weight": net[1].weight, "1.weight": net[0].weight})
    assert values(net) == {"0.weight": before["1.weight"], "1.weight": before["0.weight"]}


def test_only_to_converts_integers():
    layer = nn.Layer()
    layer.register_buffer("steps", to_tensor([3]))
    assert layer.astype("float64").to("cpu").steps.dtype.label == "int64"
    assert layer.to(dtype="float64").steps.dtype.label == "float64"


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_copy_is_equal_and_independent(duplicate):
    net = MyNetV2()
    twin = duplicate(net)
    assert values(twin) == values(net)
    assert twin.tied is twin.scale is twin.parameters()[0] is not net.scale
    assert twin.again is twin.inner is not net.inner
    twin._sub_layers["inner"] = None
    assert twin.inner is None is not net.inner


def test_a_copied_hook_handle_removes_the_copys_hook():
    layer = nn.Identity()
    layer.handle = layer.register_forward_post_hook(lambda *_: "hooked")
    twin = copy.deepcopy(layer)
    twin.handle.remove()
    assert (layer(1), twin(1)) == ("hooked", 1)


def test_a_dropped_model_is_freed_at_once():
    gc.disable()
    try:
        weight = weakref.ref(MyNetV2().inner.weight)
        assert weight() is None
    finally:
        gc.enable()


def test_printing_nests():
    assert repr(nn.Sequential(nn.Sequential(nn.Linear(1, 2)), nn.Flatten())) == (
        "Sequential(\n"
        "  (0): Sequential(\n"
        "    (0): Linear(in_features=1, out_features=2, dtype=float32)\n"
        "  )\n"
        "  (1): Flatten()\n"
        ")"
    )
