import numpy as np
from sampling import Given, Sample, Values
from scipy.special import expit

from sampan.nn.functional.birnn import run_birnn
from sampan.nn.functional.rnn import GATES, run_rnn


def one_step(kind, x, h, c, w_ih, w_hh, b_ih, b_hh, w_ho=None):
    given, recalled = (
        np.split(w @ v + b, GATES[kind]) for w, v, b in [(w_ih, x, b_ih), (w_hh, h, b_hh)]
    )
    sums = np.add(given, recalled)
    if kind == "LSTM":
        c = expit(sums[1]) * c + expit(sums[0]) * np.tanh(sums[2])
        h = expit(sums[3]) * np.tanh(c)
        return (h if w_ho is None else h @ w_ho), c
    if kind == "GRU":
        update = expit(sums[1])
        return update * h + (1 - update) * np.tanh(given[2] + expit(sums[0]) * recalled[2]), c
    return (np.tanh(sums[0]) if kind == "RNN_TANH" else np.maximum(sums[0], 0)), c


def reference(x, states, weights, lengths, kind, reverse):
    h, c = states[0].copy(), states[-1].copy()
    out = np.zeros((len(x), *h.shape))
    for row in range(len(h)):
        for time in range(len(x) if lengths is None else lengths[row])[:: -1 if reverse else 1]:
            h[row], c[row] = one_step(kind, x[time, row], h[row], c[row], *weights)
            out[time, row] = h[row]
    return [out, h, c][: 1 + len(states)]


def row(kind, lengths=None, reverse=False, width=3, size=3, batch=2):
    rows, small = size * GATES[kind], {"low": -2 / size, "high": 2 / size}
    shapes = [(rows, 2), (rows, width), (rows,), (rows,), *[(size, width)] * (width != size)]
    states = [Values(batch, width), *[Values(batch, size)] * (kind == "LSTM")]
    arguments = [Values(3, batch, 2), states, [Values(*s, **small) for s in shapes], lengths]
    sized = range(1 + len(states), 1 + len(states) + len(shapes))
    return Sample(
        run_rnn, [*arguments, kind, reverse], reference, dtypes=("float32", "float64"), sized=sized
    )


def both_ways(*arguments):
    forward, backward = run_birnn(*arguments)
    return [*forward, *backward]


def expected_both_ways(x, states, weights, lengths, kind):
    count = len(states) // 2
    return [
        *reference(x, states[:count], weights[:4], lengths, kind, False),
        *reference(x, states[count:], weights[4:], lengths, kind, True),
    ]


def pair(kind, lengths=None, size=3, batch=2):
    x, states, weights, *_ = row(kind, None, False, size, size, batch).args
    sized = range(1 + 2 * len(states), 9 + 2 * len(states))
    arguments = [x, states * 2, weights * 2, lengths, kind]
    return Sample(
        both_ways, arguments, expected_both_ways, dtypes=("float32", "float64"), sized=sized
    )


SAMPLES = [
    pair("LSTM", Given([1, 3], "int64")),
    pair("GRU"),
    row("LSTM"),
    row("LSTM", Given([1, 3], "int64"), reverse=True, width=2),
    row("GRU", Given([3, 2], "int32")),
    row("RNN_TANH", reverse=True),
    row("RNN_RELU"),
    row("LSTM", Given([1, 3, 0] * 6, "int64"), reverse=True, width=19, size=19, batch=18),
    row("GRU", reverse=True, width=19, size=19, batch=7),
]
