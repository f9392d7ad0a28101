import numpy as np
from sampling import Sample, Values

from sampan.nn import functional as F


def cosine(x, y):
    return (x * y).sum(1) / np.linalg.norm(x, axis=1) / np.linalg.norm(y, axis=1)


SAMPLES = [Sample(F.cosine_similarity, [Values(3, 7), Values(1, 7)], cosine, slack=2)]
