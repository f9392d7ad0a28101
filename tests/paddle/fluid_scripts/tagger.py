"""A conditional random field, on sequences with a LoD and on padded ones."""

import numpy as np
from _common import STEPS, digest, start

from paddle import fluid

layers = fluid.layers
words = layers.data("words", [1], dtype="int64", lod_level=1)
tags = layers.data("tags", [1], dtype="int64", lod_level=1)
scores = layers.fc(layers.embedding(words, [10, 6]), 5)
field = fluid.ParamAttr(name="field")
loss = layers.mean(layers.linear_chain_crf(scores, tags, field))
guess = layers.crf_decoding(scores, field)
padded, lengths = layers.sequence_pad(scores, layers.zeros([1], "float32"), 7)
results = [
    loss,
    guess,
    layers.crf_decoding(padded, field, length=lengths),
    *layers.chunk_eval(guess, tags, "IOB", 2),
    *layers.edit_distance(guess, tags, normalized=False),
    layers.ctc_greedy_decoder(scores, 4),
]
fluid.optimizer.SGD(0.3).minimize(loss)

executor, rng, place = start(), np.random.RandomState(0), fluid.CPUPlace()
for _ in range(STEPS):
    sizes = [rng.randint(1, 7, 4).tolist()]
    ids = rng.randint(0, 10, (sum(sizes[0]), 1))
    feed = {
        "words": fluid.create_lod_tensor(ids, sizes, place),
        "tags": fluid.create_lod_tensor(ids % 5, sizes, place),
    }
    digest(*executor.run(feed=feed, fetch_list=results, return_numpy=False))
