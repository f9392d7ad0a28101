"""The batches that the programs of `training_programs` train on."""

import numpy as np

STEPS = 4


def batch(step):
    rng = np.random.RandomState(step)
    return {
        "x": rng.randn(4 + step % 2, 2, 4, 4).astype("float32"),
        "y": rng.randint(0, 3, (4 + step % 2, 1)).astype("int64"),
    }
