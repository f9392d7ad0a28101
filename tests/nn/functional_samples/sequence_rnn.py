import numpy as np
from functional_samples.sequence import OFFSETS, cut, integers
from sampling import Sample, Values

from sampan.nn.functional.sequence_rnn import sequence_gru, sequence_lstm

WIDE = ("float32", "float64")
FUNCTIONS = {
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "identity": lambda x: x,
}


def scanned(step, x, offsets, states, reverse):
    """Run ``step`` through one sequence after another, and return every row's states."""
    results = [np.zeros((len(x), each.shape[1])) for each in states]
    for at, rows in enumerate(cut(np.arange(len(x)), offsets)):
        state = [each[at] for each in states]
        for row in rows[::-1] if reverse else rows:
            state = step(x[row], *state)
            for result, part in zip(results, state, strict=True):
                result[row] = part
    return results


def lstm(
    x,
    offsets,
    weight,
    peepholes=None,
    projection=None,
    h_0=None,
    c_0=None,
    reverse=False,
    activations=("sigmoid", "tanh", "tanh", "tanh"),
    cell_clip=np.inf,
    projection_clip=np.inf,
):
    gate, squash, propose, project = map(FUNCTIONS.get, activations)
    peeps = np.zeros(3) if peepholes is None else np.split(peepholes, 3)

    def step(row, h, c):
        candidate, admit, keep, show = np.split(row + h @ weight, 4)
        c = gate(admit + c * peeps[0]) * propose(candidate) + gate(keep + c * peeps[1]) * c
        c = c.clip(-cell_clip, cell_clip)
        h = gate(show + c * peeps[2]) * squash(c)
        if projection is not None:
            h = project(h @ projection).clip(-projection_clip, projection_clip)
        return h, c

    zeros = np.zeros((len(offsets), len(weight)))
    return scanned(step, x, offsets, [zeros, zeros] if h_0 is None else [h_0, c_0], reverse)


def gru(x, offsets, weight, h_0=None, reverse=False, activations=("sigmoid", "tanh"), keeps=False):
    gate, propose = map(FUNCTIONS.get, activations)
    size = len(weight)
    gates, inner = (part.reshape(size, -1) for part in np.split(weight.ravel(), [2 * size**2]))

    def step(row, h):
        update, reset = np.split(gate(row[: 2 * size] + h @ gates), 2)
        share = 1 - update if keeps else update
        return [(1 - share) * h + share * propose(row[2 * size :] + (reset * h) @ inner)]

    start = np.zeros((len(offsets), size)) if h_0 is None else h_0
    return scanned(step, x, offsets, [start], reverse)


def small(*shape):
    return Values(*shape, low=-1, high=1)


SAMPLES = [
    Sample(sequence_lstm, [Values(9, 12), OFFSETS, small(3, 12)], lstm),
    Sample(sequence_lstm, [Values(0, 12), integers(0, 0), small(3, 12)], lstm),
    Sample(
        sequence_lstm,
        [Values(9, 12), OFFSETS, small(2, 12), small(9), small(3, 2), small(4, 2), small(4, 3)],
        lstm,
        {
            "reverse": True,
            "activations": ("sigmoid", "identity", "relu", "tanh"),
            "cell_clip": 0.8,
            "projection_clip": 0.3,
        },
        dtypes=WIDE,
    ),
    Sample(sequence_gru, [Values(9, 9), OFFSETS, small(3, 9)], gru),
    Sample(
        sequence_gru,
        [Values(9, 9), OFFSETS, small(3, 9), small(4, 3), True, ("sigmoid", "relu"), True],
        gru,
        dtypes=WIDE,
    ),
]
