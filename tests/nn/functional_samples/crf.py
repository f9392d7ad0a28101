import itertools

import numpy as np
from functional_samples.sequence import INTEGERS, OFFSETS, cut, integers
from sampling import Sample, Values, indices

from sampan.nn.functional.beam_search import gather_tree
from sampan.nn.functional.crf import crf_decode, crf_loss
from sampan.nn.functional.sequence_metrics import chunk_eval, edit_distance

WIDE = ("float32", "float64")


def path_scores(emission, transition):
    """Return the score of every path through one sequence."""
    return {
        path: transition[0, path[0]]
        + transition[1, path[-1]]
        + emission[range(len(path)), path].sum()
        + sum(transition[a + 2, b] for a, b in itertools.pairwise(path))
        for path in itertools.product(range(emission.shape[1]), repeat=len(emission))
    }


def losses(emission, offsets, transition, label):
    result = np.zeros((len(offsets) - 1, 1))
    for at, (part, tags) in enumerate(
        zip(cut(emission, offsets), cut(label, offsets), strict=True)
    ):
        if len(part):
            scores = path_scores(part, transition)
            result[at] = np.log(np.exp([*scores.values()]).sum()) - scores[tuple(tags[:, 0])]
    return result


def best_paths(emission, offsets, transition):
    tables = [path_scores(part, transition) for part in cut(emission, offsets) if len(part)]
    return np.concatenate([max(scores, key=scores.get) for scores in tables])[:, None]


def distance(a, b):
    if not (len(a) and len(b)):
        return len(a) + len(b)
    changed = distance(a[1:], b[1:]) + (a[0] != b[0])
    return min(distance(a[1:], b) + 1, distance(a, b[1:]) + 1, changed)


def distances(x, offsets, y, y_offsets, normalized):
    pairs = zip(cut(x, offsets), cut(y, y_offsets), strict=True)
    return np.array([[distance(a, b) / (len(b) if normalized else 1)] for a, b in pairs])


def traced(ids, parents):
    result = ids.copy()
    for item, beam in np.ndindex(ids.shape[1:]):
        at = beam
        for time in reversed(range(len(ids))):
            result[time, item, beam], at = ids[time, item, at], parents[time, item, at]
    return result


SAMPLES = [
    Sample(
        crf_loss, [Values(9, 3), OFFSETS, Values(5, 3), indices(9, 1, below=3)], losses, {}, WIDE
    ),
    Sample(crf_decode, [Values(9, 3), OFFSETS, Values(5, 3)], best_paths, {}, WIDE, "int64"),
    Sample(
        chunk_eval,
        # The guess has the chunks 0-1, 3 and 4-5, and the label 0-1, 2, 3-4 and 5.
        [integers(0, 1, 4, 2, 0, 1), integers(0, 1, 0, 2, 3, 1), integers(0, 6), "IOB", 2],
        lambda *_: [[1 / 3], [1 / 4], [2 / 7], [3], [4], [1]],
        dtypes=("int64",),
        returns=["float32"] * 3 + ["int64"] * 3,
    ),
    *(
        Sample(
            edit_distance,
            [indices(9, below=3), OFFSETS, indices(10, below=3), integers(0, 4, 5, 7, 10), divides],
            distances,
            dtypes=("int64",),
            returns="float32",
        )
        for divides in (False, True)
    ),
    Sample(gather_tree, [Values(4, 2, 3, high=9), indices(4, 2, 3, below=3)], traced, {}, INTEGERS),
]
