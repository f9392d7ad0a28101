"""A CNN with batch norm, trained as a data-parallel program and tested through a clone."""

import numpy as np
from _common import STEPS, report, start

from paddle import fluid

image = fluid.data(name="image", shape=[None, 1, 14, 14], dtype="float32")
label = fluid.data(name="label", shape=[None, 1], dtype="int64")
net = fluid.nets.simple_img_conv_pool(image, 4, 3, pool_size=2, pool_stride=2, act="relu")
net = fluid.layers.batch_norm(net)
net = fluid.nets.img_conv_group(
    net, [6, 6], 2, conv_act="relu", conv_with_batchnorm=True, pool_stride=2, pool_type="avg"
)
prediction = fluid.layers.fc(input=net, size=5, act="softmax")
loss = fluid.layers.mean(fluid.layers.cross_entropy(input=prediction, label=label))
test_program = fluid.default_main_program().clone(for_test=True)
fluid.optimizer.Momentum(learning_rate=0.1, momentum=0.9).minimize(loss)

executor = start()
compiled = fluid.CompiledProgram(fluid.default_main_program()).with_data_parallel(loss.name)
rng = np.random.RandomState(0)
for _ in range(STEPS):
    labels = rng.randint(0, 5, (16, 1)).astype("int64")
    images = (rng.randn(16, 1, 14, 14) + labels[..., None, None]).astype("float32")
    feed = {"image": images, "label": labels}
    (trained,) = executor.run(compiled, feed=[feed], fetch_list=[loss.name])
    report(trained, *executor.run(test_program, feed=feed, fetch_list=["mean_0.tmp_0"]))
