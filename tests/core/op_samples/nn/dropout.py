import numpy as np
from sampling import Given, Sample, Values

from sampan.core.ops.nn.dropout import dropout, idle_dropout, idle_rrelu, ones_along


def mixed(value, bits, steps):
    for shift, factor in steps:
        value = (value ^ value >> shift) * factor % 2**bits
    return value


def mix64(z):
    steps = [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)]
    return mixed((z + 0x9E3779B97F4A7C15) % 2**64, 64, steps)


def mix32(h):
    return mixed(h % 2**32, 32, [(16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)])


def dropped(x, key, p, scale):
    first, second = (int(word) % 2**64 for word in key)
    high, low = divmod(mix64(mix64(first) ^ second), 2**32)
    draws = np.array([mix32(mix32(low + i) ^ high) >> 8 for i in range(x.size)])
    return np.where(draws.reshape(x.shape) < int(p * 2**24), 0, x * scale)


KEY = Given([-(2**62) - 5, 77], "int64")

SAMPLES = [
    *(
        Sample(dropout, [Values(*shape), KEY, p, 1.5], dropped)
        for shape, p in [((5, 37), 0.3), ((), 0.1), ((0, 3), 0.5), ((9,), 0), ((9,), 1)]
    ),
    Sample(dropout, [Values(67, 257), KEY, 0.5, 2.0], dropped, dtypes=("float32",)),
    Sample(idle_rrelu, [Values(2, 3), 0.25, 0.75], lambda x, *_: np.where(x < 0, x / 2, x)),
    Sample(idle_dropout, [Values(2, 3), 0.25, False], lambda x, *_: 0.75 * x),
    Sample(ones_along, [Values(2, 3, 4), (0, 2)], lambda *_: np.ones((2, 1, 4))),
]
