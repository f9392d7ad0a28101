import itertools

import numpy as np
from sampling import Given, Sample, Values, indices

from sampan.nn.functional import sequence as ops

BOUNDS = [0, 3, 3, 4, 9]
OFFSETS = Given(BOUNDS, "int64")
INTEGERS = ("int64", "int32")


def integers(*values):
    return Given(list(values), "int64")


def cut(x, offsets):
    return [x[start:end] for start, end in itertools.pairwise(offsets)]


def joined(parts):
    return np.concatenate(parts), np.cumsum([0, *map(len, parts)])


POOLS = {
    "average": lambda x: x.mean(0),
    "sum": lambda x: x.sum(0),
    "sqrt": lambda x: x.sum(0) / np.sqrt(len(x)),
    "max": lambda x: x.max(0),
    "first": lambda x: x[0],
    "last": lambda x: x[-1],
}


def pooled(x, offsets, kind, pad):
    parts = cut(x, offsets)
    return np.stack([POOLS[kind](p) if len(p) else np.full(x.shape[1:], pad) for p in parts])


def padded(x, offsets, value, maxlen):
    lengths = np.diff(offsets)
    result = np.zeros((len(lengths), maxlen or lengths.max(), *x.shape[1:])) + value
    for line, part in zip(result, cut(x, offsets), strict=True):
        line[: len(part)] = part
    return result, lengths


def windows(x, offsets, start, size, fill=0):
    blank = np.full(x.shape[1:], fill)
    return np.array(
        [
            [part[at] if 0 <= at < len(part) else blank for at in range(row, row + size)]
            for part in cut(x, offsets)
            for row in range(start, start + len(part))
        ]
    )


def scattered(x, index, offsets, updates):
    np.add.at(x, (np.arange(len(x)).repeat(np.diff(offsets)), index.ravel()), updates.ravel())
    return x


def with_offsets(function, args, reference, **options):
    return Sample(function, args, reference, returns=[None, "int64"], **options)


SAMPLES = [
    *(Sample(ops.sequence_pool, [Values(9, 2, 3), OFFSETS, kind, 0.5], pooled) for kind in POOLS),
    *(Sample(ops.sequence_pool, [Values(0, 3), integers(0, 0), k, 0.0], pooled) for k in POOLS),
    Sample(
        ops.sequence_softmax,
        [Values(9, 1), OFFSETS],
        lambda x, o: joined([np.exp(part) / np.exp(part).sum(0) for part in cut(x, o)])[0],
    ),
    Sample(
        ops.sequence_reverse,
        [Values(9, 2), OFFSETS],
        lambda x, o: joined([part[::-1] for part in cut(x, o)])[0],
    ),
    with_offsets(
        ops.sequence_concat,
        [[Values(9, 2), Values(5, 2)], [OFFSETS, integers(0, 1, 3, 3, 5)]],
        lambda xs, os: joined(list(map(np.concatenate, zip(*map(cut, xs, os), strict=True)))),
    ),
    with_offsets(
        ops.sequence_slice,
        [Values(9, 2), OFFSETS, integers([1], [0], [0], [2]), integers([2], [0], [1], [2])],
        lambda x, o, starts, lengths: joined(
            [p[a[0] :][: n[0]] for p, a, n in zip(cut(x, o), starts, lengths, strict=True)]
        ),
    ),
    with_offsets(
        ops.sequence_expand,
        [Values(9, 2), OFFSETS, integers(0, 2, 3, 3, 5)],
        lambda x, o, times: joined([cut(x, o)[at] for at in np.arange(4).repeat(np.diff(times))]),
    ),
    Sample(ops.sequence_expand_as, [Values(4, 2), OFFSETS], lambda x, o: x.repeat(np.diff(o), 0)),
    with_offsets(ops.sequence_pad, [Values(9, 2), OFFSETS, 1.5, None], padded),
    with_offsets(ops.sequence_pad, [Values(9, 2), OFFSETS, Values(2), 6], padded),
    with_offsets(
        ops.sequence_unpad,
        [Values(3, 4, 2), integers(4, 0, 2)],
        lambda x, lengths: joined([line[:n] for line, n in zip(x, lengths, strict=True)]),
    ),
    with_offsets(
        ops.sequence_reshape,
        [Values(9, 4), OFFSETS, 2],
        lambda x, o, width: joined([part.reshape(-1, width) for part in cut(x, o)]),
    ),
    Sample(
        ops.sequence_scatter,
        [Values(4, 3), indices(9, 1, below=3), OFFSETS, Values(9, 1)],
        scattered,
    ),
    with_offsets(
        ops.sequence_erase,
        [Values(9, 1, low=0, high=4), OFFSETS, (1, 2)],
        lambda x, o, tokens: joined([p[~np.isin(p[:, 0], tokens)] for p in cut(x, o)]),
        dtypes=INTEGERS,
    ),
    Sample(ops.sequence_windows, [Values(9), OFFSETS, 0, 3, 7], windows, dtypes=INTEGERS),
    Sample(
        ops.sequence_conv,
        [Values(9, 2), OFFSETS, Values(8, 3), -2, 4],
        lambda x, o, weight, start, size: windows(x, o, start, size).reshape(9, -1) @ weight,
    ),
    Sample(
        ops.row_conv,
        [Values(9, 2), OFFSETS, Values(3, 2)],
        lambda x, o, weight: (windows(x, o, 0, 3) * weight).sum(1),
    ),
    *(
        Sample(
            ops.sequence_mask,
            [Values(2, 3, low=0, high=5), maxlen, "float32"],
            lambda x, maxlen, _: np.arange(maxlen or x.max()) < x[..., None],
            dtypes=INTEGERS,
            returns="float32",
        )
        for maxlen in (None, 3)
    ),
]
