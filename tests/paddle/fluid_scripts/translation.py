"""An encoder and a decoder made of cells, with an unknown number of steps, and a beam search."""

import numpy as np
from _common import STEPS, digest, start

from paddle import fluid

layers = fluid.layers
source = fluid.data("source", [None, None], "int64")
lengths = fluid.data("lengths", [None], "int64")


def embed(ids):
    return fluid.embedding(ids, [9, 6], param_attr="table")


def logits(hidden):
    return layers.fc(hidden, 9, 2, param_attr="output", bias_attr=False)


_, (state, _) = layers.rnn(layers.LSTMCell(8), embed(source), None, lengths, is_reverse=True)
cell = layers.GRUCell(8)
outputs, _ = layers.rnn(cell, embed(source), state)
losses = layers.softmax_with_cross_entropy(logits(outputs), layers.unsqueeze(source, [2]))
loss = layers.reduce_mean(
    losses * layers.unsqueeze(layers.sequence_mask(lengths, dtype="float32"), [2])
)
fluid.optimizer.Adam(0.05).minimize(loss)
search = fluid.default_main_program().clone(for_test=True)
with fluid.program_guard(search):
    decoder = layers.BeamSearchDecoder(cell, 0, 1, 3, embed, logits)
    beams, _ = layers.dynamic_decode(decoder, state, max_step_num=4)

executor, rng = start(), np.random.RandomState(0)
for _ in range(STEPS):
    sizes = rng.randint(2, 6, 4)
    feed = {"source": rng.randint(0, 9, (4, sizes.max())), "lengths": sizes}
    digest(*executor.run(feed=feed, fetch_list=[loss]))
digest(*executor.run(search, feed, [beams]))
