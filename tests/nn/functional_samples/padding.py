import numpy as np
from sampling import Sample, Values

from sampan.nn import functional as F

NONE = (0, 0)
IMAGE = Values(2, 3, 4, 5)


def row(x, arguments, pairs, mode="constant", function=F.pad, **options):
    return Sample(function, [x, *arguments], lambda x, *_: np.pad(x, pairs, mode, **options))


SAMPLES = [
    row(Values(2, 3), [[1, 0, 2, 3]], [(1, 0), (2, 3)]),
    row(Values(2, 3), [[1, 0, 2, 3], "constant", 0, None, False], [(2, 3), (1, 0)]),
    row(Values(2, 3), [[1, 2], "constant", 1.5], [NONE, (1, 2)], constant_values=1.5),
    row(Values(2, 3, 4), [[3, 1], "reflect"], [NONE, NONE, (3, 1)], "reflect"),
    row(Values(2, 3, 4), [[3, 1], "circular", 0, "NLC"], [NONE, (3, 1), NONE], "wrap"),
    row(IMAGE, [[1, 0, 2, 3], "replicate"], [NONE, NONE, (2, 3), (1, 0)], "edge"),
    row(IMAGE, [[1, 0, 2, 3], "constant", 0, "NHWC"], [NONE, (2, 3), (1, 0), NONE]),
    row(IMAGE, [[1, 0, 2, 0, 0, 3]], [NONE, (0, 3), (2, 0), (1, 0)]),
    row(Values(1, 2, 2, 3, 2), [[1, 0, 2, 0, 0, 3]], [NONE, NONE, (0, 3), (2, 0), (1, 0)]),
    row(IMAGE, [[1, 0, 2, 3]], [NONE, NONE, (2, 3), (1, 0)], function=F.zeropad2d),
]
