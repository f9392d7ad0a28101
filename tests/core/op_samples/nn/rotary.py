import numpy as np
from sampling import Sample, Values

from sampan.core.ops.nn.rotary import rotary_op


def expected(x, sin, cos, interleaved, transposed):
    pairs = np.eye(x.shape[-1] // 2), np.array([[0, 1], [-1, 0]])
    turn = np.kron(*pairs) if interleaved else np.kron(*pairs[::-1])
    return x * cos + (x * sin @ turn.T if transposed else x @ turn * sin)


SAMPLES = [
    Sample(rotary_op, [Values(*x), Values(*sin), Values(*cos), interleaved, transposed], expected)
    for x, sin, cos in [((2, 3, 2, 38), (3, 1, 38), (38,)), ((2,),) * 3, ((0, 4), (4,), (4,))]
    for interleaved in (False, True)
    for transposed in (False, True)
]
