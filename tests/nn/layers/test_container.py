import numpy as np
import pytest

from sampan import nn
from sampan.core import ops


def layers(count):
    return [nn.Identity() for _ in range(count)]


def test_sequential_chains_its_layers():
    x, linear = ops.randn([4, 2, 3]), nn.Linear(6, 5, bias_attr=nn.initializer.Normal())
    expected = x.numpy().reshape(4, 6) @ linear.weight.numpy() + linear.bias.numpy()
    result = nn.Sequential(nn.Flatten(), nn.Identity(), linear)(x)
    np.testing.assert_allclose(result, expected, atol=1e-5)


def test_sequential_takes_names():
    a, b = layers(2)
    for net in [nn.Sequential(("a", a), ("b", b)), nn.Sequential({"a": a, "b": b})]:
        assert net["a"] is net.a is net[0] is a
        assert list(net[1:]) == [net[-1]] == [b]


def test_sequential_keeps_names_after_a_removal_and_loses_no_layer():
    a, b, c, d = layers(4)
    net = nn.Sequential(a, b, c)
    del net[0]
    assert dict(net.append(d).named_children()) == {"1": b, "2": c, "3": d}


def test_a_layer_list_behaves_as_a_list_and_numbers_its_items():
    a, b, c, d = layers(4)
    ours, plain = nn.LayerList([a]), [a]
    for each in (ours, plain):
        each.append(b)
        each.insert(-1, c)
        each.insert(3, d)
        each += each
        each[-1] = a
        del each[1:4:2]
        each.pop(0)
    assert list(ours) == plain
    assert list(ours[::-2] + [d]) == [*plain[::-2], d]  # noqa: RUF005
    assert ours._sub_layers == {str(index): layer for index, layer in enumerate(plain)}


def test_a_layer_dict_behaves_as_a_dict():
    a, b, c = layers(3)
    ours = nn.LayerDict([("a", a), ("b", b)])
    ours.update(nn.LayerDict({"c": c}))
    assert ours.pop("a") is a
    assert "a" not in ours
    assert dict(ours) == dict(ours.named_children()) == {"b": b, "c": c}
    ours.clear()
    assert len(ours) == len(ours.sublayers()) == 0


def test_parameter_containers_register_their_items():
    a, b = (nn.create_parameter([1], "float32") for _ in range(2))
    net = nn.LayerList([nn.ParameterList([a]).append(b), nn.ParameterDict({"w": a})])
    assert list(net.state_dict()) == ["0.0", "0.1", "1.w"]
    assert net[0][-1] is b
    assert net[1]["w"] is a


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda: nn.Sequential(layers(2)), ValueError, r"Sequential\(\*layers\)"),
        (lambda: nn.Sequential(print), TypeError, "must be a Layer"),
        (lambda: nn.LayerList(layers(2))[2], IndexError, "index 2 is out of range for 2"),
        (lambda: nn.LayerList(layers(2)).insert(3, None), IndexError, "index 3"),
        (lambda: nn.ParameterList([ops.ones([1])]), TypeError, "must be a Parameter"),
        (lambda: nn.LayerDict({1: None}), TypeError, "must be a string"),
    ],
)
def test_misuse_is_named(action, error, message):
    with pytest.raises(error, match=message):
        action()
