"""Stacked LSTMs, a GRU, a convolution and a DynamicRNN over sentences of different lengths."""

import numpy as np
from _common import STEPS, report, start

from paddle import fluid

layers = fluid.layers
words = layers.data(name="words", shape=[1], dtype="int64", lod_level=1)
label = layers.data(name="label", shape=[1], dtype="int64")
embedded = layers.embedding(words, size=[20, 8], is_sparse=True)
projected = layers.fc(embedded, 16)
hidden, _ = layers.dynamic_lstm(projected, 16)
hidden, _ = layers.dynamic_lstm(layers.fc([projected, hidden], 16), 16, is_reverse=True)
narrow, _ = layers.dynamic_lstmp(projected, 16, 3, use_peepholes=False)
gru = layers.dynamic_gru(layers.fc(embedded, 12), 4)

rnn = layers.DynamicRNN()
with rnn.block():
    word, previous = rnn.step_input(embedded), rnn.memory(shape=[5], value=0.1)
    state = layers.fc([word, previous], 5, act="tanh")
    rnn.update_memory(previous, state)
    rnn.output(state)

features = [
    layers.sequence_pool(hidden, "max"),
    layers.sequence_pool(hidden, "sqrt"),
    layers.sequence_first_step(narrow),
    layers.sequence_pool(layers.row_conv(gru, 2), "average"),
    layers.sequence_last_step(rnn()),
    fluid.nets.sequence_conv_pool(embedded, 6, 4, act="tanh", pool_type="sum"),
]
loss = layers.mean(layers.cross_entropy(layers.fc(features, 2, act="softmax"), label))
fluid.optimizer.Adagrad(learning_rate=0.05).minimize(loss)

executor, rng = start(), np.random.RandomState(0)
feeder = fluid.DataFeeder([words, label], fluid.CPUPlace())
for _ in range(STEPS):
    batch = [(rng.randint(0, 10, rng.randint(1, 7)) + 10 * (i % 2), i % 2) for i in range(8)]
    report(*executor.run(feed=feeder.feed(batch), fetch_list=[loss]))
