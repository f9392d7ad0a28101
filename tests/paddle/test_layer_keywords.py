import pytest

import paddle
from paddle import nn


@pytest.mark.parametrize(
    ("kind", "args", "given", "own"),
    [
        (nn.AdaptiveMaxPool2D, [1], {"return_indices": True}, {"return_mask": True}),
        (nn.GLU, [], {"dim": 1}, {"axis": 1}),
        (nn.LayerNorm, [4], {"eps": 0.5}, {"epsilon": 0.5}),
        (nn.GroupNorm, [1, 2], {"eps": 0.5}, {"epsilon": 0.5}),
        (nn.Softshrink, [], {"lambd": 2.0}, {"threshold": 2.0}),
    ],
)
def test_an_alias_means_what_paddles_own_keyword_does(kind, args, given, own):
    x = paddle.arange(8.0).reshape([1, 2, 1, 4])
    assert str(kind(*args, **given)(x)) == str(kind(*args, **own)(x)) != str(kind(*args)(x))
    with pytest.raises(TypeError, match="not both"):
        kind(*args, **given, **own)


def test_containers_and_fold_take_aliases():
    assert (
        len(nn.LayerList(modules=[nn.ReLU()])) == len(nn.LayerDict(modules={"a": nn.ReLU()})) == 1
    )
    assert nn.Fold(output_size=2, kernel_size=2)(paddle.ones([1, 4, 1])).shape == [1, 1, 2, 2]


def test_a_switch_leaves_parameters_out():
    assert list(nn.Conv2d(1, 1, 1, bias=False).state_dict()) == ["weight"]
    assert list(nn.LayerNorm(2, bias=False).state_dict()) == ["weight"]
    assert not nn.LayerNorm(2, elementwise_affine=False).parameters()
    assert not nn.GroupNorm(1, 2, affine=False).parameters()
    assert nn.Conv1D(1, 1, 1, bias=True, device="cpu", dtype="float64").bias.dtype == paddle.float64


def test_an_embedding_starts_from_a_table():
    layer = nn.Embedding(2, 1, _weight=paddle.to_tensor([[3.0], [4.0]]), _freeze=True)
    assert layer(paddle.to_tensor([1])).tolist() == [[4]]
    assert layer.weight.stop_gradient
    with pytest.raises(ValueError, match="_weight has shape"):
        nn.Embedding(3, 1, _weight=layer.weight)
