"""A regression with a DataFeeder, weight decay and clipping."""

import numpy as np
from _common import STEPS, report, start

from paddle import fluid

x = fluid.layers.data(name="x", shape=[13], dtype="float32")
y = fluid.layers.data(name="y", shape=[1], dtype="float32")
slow = fluid.ParamAttr(learning_rate=0.5, regularizer=fluid.regularizer.L1Decay(0.01))
hidden = fluid.layers.fc(input=x, size=8, act="leaky_relu", param_attr=slow)
prediction = fluid.layers.fc(input=hidden, size=1, act=None)
loss = fluid.layers.mean(fluid.layers.square_error_cost(input=prediction, label=y))
fluid.clip.set_gradient_clip(fluid.clip.GradientClipByGlobalNorm(clip_norm=2.0))
decay = fluid.regularizer.L2DecayRegularizer(regularization_coeff=0.05)
fluid.optimizer.SGD(learning_rate=0.1, regularization=decay).minimize(loss)

executor = start()
feeder = fluid.DataFeeder(place=fluid.CPUPlace(), feed_list=[x, y])
rng = np.random.RandomState(0)
for _ in range(STEPS):
    batch = [(row, row[:4].sum() + 1) for row in rng.randn(20, 13)]
    report(*executor.run(fluid.default_main_program(), feeder.feed(batch), fetch_list=[loss]))
