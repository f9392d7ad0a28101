from sampling import Sample, Values

from sampan.nn import functional as F

SAMPLES = [
    Sample(F.linear, [Values(2, 3, 5), Values(5, 7), Values(7)], lambda x, w, b: x @ w + b),
    Sample(F.linear, [Values(5), Values(5, 3)], lambda x, w: x @ w),
    Sample(F.linear, [Values(0, 5), Values(5, 3), Values(3)], lambda x, w, b: x @ w + b),
]
