import numpy as np
from sampling import ALL, Sample, Values

from sampan.core.ops.pad import pad_axes

MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def padded(x, pads, mode="constant", value=0):
    wide = np.pad(
        x, np.maximum(pads, 0), MODES[mode], **({"constant_values": value} if value else {})
    )
    return wide[
        tuple(slice(max(-a, 0), n + min(b, 0)) for (a, b), n in zip(pads, wide.shape, strict=True))
    ]


SAMPLES = [
    *(
        Sample(pad_axes, [Values(2, 4, 5), pads, mode], padded, dtypes=ALL)
        for mode in MODES
        for pads in ([(0, 0), (1, 3), (2, 0)], [(1, 0), (-1, 2), (0, -3)], [(0, 0)] * 3)
    ),
    Sample(pad_axes, [Values(3), [(7, 5)], "circular"], padded),
    Sample(pad_axes, [Values(0, 2), [(1, 1), (0, 1)], "constant", 3], padded, dtypes=ALL),
    Sample(pad_axes, [Values(), []], lambda x, _: x),
]
