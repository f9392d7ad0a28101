import itertools

from sampling import Given, Sample, Values

from sampan.nn.viterbi import viterbi_decode


def tried(potentials, transitions, lengths):
    def score(row, tags):
        pairs = sum(transitions[pair] for pair in itertools.pairwise([-1, *tags]))
        return pairs + transitions[-2, tags[-1]] + row[range(len(tags)), tags].sum()

    best = [
        max((score(row, tags), tags) for tags in itertools.product(range(4), repeat=n))
        for row, n in zip(potentials, lengths, strict=True)
    ]
    return [each for each, _ in best], [[*tags, 0][:3] for _, tags in best]


SAMPLES = [
    Sample(
        viterbi_decode,
        [
            Values(2, 4, 4, differentiable=False),
            Values(4, 4, differentiable=False),
            Given([3, 2], "int64"),
        ],
        tried,
        dtypes=("float32", "float64"),
        returns=[None, "int64"],
    )
]
