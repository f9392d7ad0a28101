"""A StaticRNN whose learning rate a Switch chooses."""

import numpy as np
from _common import STEPS, report, start

from paddle import fluid
from paddle.fluid import layers

ids = fluid.data("ids", [None, 4], "int64")
target = fluid.data("target", [None, 1])
sequence = layers.transpose(fluid.embedding(ids, [9, 5]), [1, 0, 2])
rnn = layers.StaticRNN()
with rnn.step():
    word = rnn.step_input(sequence)
    previous = rnn.memory(shape=[-1, 6], batch_ref=word)
    hidden = layers.fc([word, previous], 6, act="tanh")
    rnn.update_memory(previous, hidden)
    rnn.step_output(hidden)
loss = layers.mse_loss(layers.fc(layers.reduce_mean(rnn(), 0), 1), target)

rate = layers.create_global_var([1], 0.0, "float32", persistable=True, name="rate")
step = layers.cast(layers.autoincreased_step_counter(), "float32")
with layers.Switch() as switch:
    with switch.case(step < 4):
        layers.assign(step * 0.1, rate)
    with switch.default():
        layers.fill_constant([1], "float32", 0.2, out=rate)
fluid.optimizer.SGD(rate).minimize(loss)

executor = start()
rng = np.random.RandomState(0)
for _ in range(STEPS):
    batch = rng.randint(0, 9, (12, 4)).astype("int64")
    feed = {"ids": batch, "target": (batch[:, :1] / 4).astype("float32")}
    report(*executor.run(feed=feed, fetch_list=[loss]))
