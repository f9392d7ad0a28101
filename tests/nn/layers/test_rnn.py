import functools

import numpy as np
import pytest
from scipy.special import expit

from sampan import nn
from sampan.core import ops, to_tensor, unique_name

NETWORKS = {
    "tanh": nn.SimpleRNN,
    "relu": functools.partial(nn.SimpleRNN, activation="relu"),
    "gru": nn.GRU,
    "lstm": nn.LSTM,
    "projected": functools.partial(nn.LSTM, proj_size=2),
}


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


def step(kind, weights, x, h, c=None):
    a = weights("weight_ih") @ x + weights("bias_ih")
    b = weights("weight_hh") @ h + weights("bias_hh")
    if kind in ("tanh", "relu"):
        return [np.tanh(a + b) if kind == "tanh" else np.maximum(a + b, 0)]
    if kind == "gru":
        reset, update, _ = np.split(expit(a + b), 3)
        return [update * h + (1 - update) * np.tanh(a[-len(h) :] + reset * b[-len(h) :])]
    i, f, g, o = np.split(a + b, 4)
    c = expit(f) * c + expit(i) * np.tanh(g)
    h = expit(o) * np.tanh(c)
    return [h @ weights("weight_ho") if kind == "projected" else h, c]


def run(kind, net, sequence, starts):
    """Return the outputs and the final states for one unpadded sequence."""
    ends = []
    for depth in range(net.num_layers):
        halves = []
        for suffix, order in [("", 1), ("_reverse", -1)][: net.num_directions]:

            def weights(name, tag=f"_l{depth}{suffix}"):
                return getattr(net, name + tag).numpy()

            states, outputs = [start[len(ends)] for start in starts], []
            for x in sequence[::order]:
                states = step(kind, weights, x, *states)
                outputs.append(states[0])
            halves.append(outputs[::order])
            ends.append(states)
        sequence = np.concatenate(halves, 1)
    return sequence, list(zip(*ends, strict=True))


@pytest.mark.parametrize("kind", NETWORKS)
@pytest.mark.parametrize("direction", ["forward", "bidirect"])
@pytest.mark.parametrize(
    ("time_major", "lengths"), [(False, None), (True, [2, 5, 1]), (False, [4, 1, 5])]
)
def test_networks_match_numpy(kind, direction, time_major, lengths):
    net = NETWORKS[kind](3, 4, 2, direction, time_major, dropout=0.5).eval()
    sizes = {"lstm": [4, 4], "projected": [2, 4]}.get(kind, [4])
    x, draw = ops.randn([3, 5, 3]), ops.randn if lengths else ops.zeros
    starts = [draw([2 * net.num_directions, 3, size]) for size in sizes]
    given = (starts if len(starts) == 2 else starts[0], to_tensor(lengths)) if lengths else ()
    outputs, ends = net(x.swapaxes(0, 1) if time_major else x, *given)
    outputs = outputs.swapaxes(0, 1) if time_major else outputs
    for row, length in enumerate(lengths or [5] * 3):
        expected, states = run(
            kind, net, x.numpy()[row, :length], [s.numpy()[:, row] for s in starts]
        )
        close(outputs[row, :length], expected)
        assert kind == "projected" or not outputs[row, length:].numpy().any()
        for end, state in zip(ends if len(starts) == 2 else [ends], states, strict=True):
            close(end[:, row], state)


@pytest.mark.parametrize("cell", [nn.SimpleRNNCell, nn.GRUCell, nn.LSTMCell])
def test_a_cell_with_a_hook_is_called_at_each_step_to_the_same_effect(cell):
    net, x, calls = nn.RNN(cell(3, 4), is_reverse=True), ops.randn([2, 5, 3]), []
    plain = net(x)[0]
    net.cell.register_forward_pre_hook(lambda *_: calls.append(None))
    close(net(x)[0], plain)
    close(net.cell(x[:, -1])[0], plain[:, -1])
    assert len(calls) == 6


def test_a_custom_cell_takes_nests_and_keywords():
    class Summing(nn.RNNCellBase):
        state_shape = ([1], [-1, 1, 2])

        def forward(self, inputs, states, scale):
            total = states[0] + scale * inputs[0] * inputs[1]
            return {"total": total}, (total, states[1] + 1)

    x = ops.ones([2, 3, 1])
    outputs, (total, count) = nn.RNN(Summing())((x, 2 * x), sequence_length=[3, 1], scale=5)
    assert outputs["total"][0].tolist() == [[10], [20], [30]]
    assert (total.tolist(), count.tolist()) == ([[30], [10]], [[[3, 3]], [[1, 1]]])


def test_dropout_falls_between_layers_only():
    x = ops.randn([2, 3, 4])
    one, two = nn.GRU(4, 4, dropout=1), nn.GRU(4, 4, 2, dropout=1)
    close(one(x)[0], one.eval()(x)[0])
    close(two(x)[0], two[1](ops.zeros_like(x))[0])


def test_names_and_keys_are_paddles():
    with unique_name.guard():
        net = nn.GRU(2, 3, bias_hh_attr=False)
    assert [p.name for p in net.parameters()] == [
        f"gru_cell_0.{n}" for n in ["w_0", "w_1", "b_0", "b_1"]
    ]
    assert list(net.state_dict()) == [
        *["weight_ih_l0", "weight_hh_l0", "bias_ih_l0"],
        *["0.cell.weight_ih", "0.cell.weight_hh", "0.cell.bias_ih", "0.cell.bias_hh"],
    ]
    assert (net[0].cell.bias_hh.tolist(), net[0].cell.bias_hh.trainable) == ([0] * 9, False)


X = ops.ones([2, 5, 3])


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: nn.LSTM(3, 4, direction="back"), "direction is 'back'"),
        (lambda: nn.LSTM(3, 0), "hidden_size is 0"),
        (lambda: nn.LSTM(3, 4, proj_size=4), "proj_size is 4"),
        (lambda: nn.SimpleRNN(3, 4, activation="elu"), "'elu'"),
        (lambda: nn.GRU(2, 4)(X), r"inputs has shape \[2, 5, 3\], but must be \[any, any, 2\]"),
        (lambda: nn.GRU(3, 4)(X[:, :0]), "at least one step"),
        (lambda: nn.GRU(3, 4)(X, ops.ones([2, 2, 4])), r"initial_states has shape \[2, 2, 4\]"),
        (lambda: nn.GRU(3, 4)(X, ops.ones([1, 1, 4])), r"must be \[2, 4\]"),
        (lambda: nn.LSTM(3, 4)(X, ops.ones([1, 2, 4])), r"a pair \(h, c\)"),
        (lambda: nn.GRU(3, 4)(X, None, [1]), "each of the 2 sequences"),
    ],
)
def test_misuse_is_named(action, message):
    with pytest.raises(ValueError, match=message):
        action()
